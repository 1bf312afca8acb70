"""GANs whose critic learns by DP-SGD at each site, averaged after every round."""

from typing import ClassVar, Literal

from fedsynth.federation.federation import Federation
from fedsynth.federation.schedules import Schedule
from fedsynth.methods.method import Context, Method
from fedsynth.methods.neural.averaging import averaged_gan
from fedsynth.methods.neural.preparation import Batch, Count, measured_layout, planned_noise
from fedsynth.models.layout import Architecture
from fedsynth.models.neural import Decoders
from fedsynth.site.learners.catalogue import GanLearner
from fedsynth.tables.encoding import Encoding


class PrivateGan(Method):
    numbers: ClassVar[Literal["bins", "modes"]] = "bins"
    conditions: ClassVar[Literal["none", "categories"]] = "categories"

    # Short rounds: left alone for longer, a skewed site's critic learns that other sites' people are fake.
    rounds: Count = 100
    steps: Count = 2
    batch: Batch = 500

    def train(self, federation: Federation, encoding: Encoding, context: Context) -> Decoders:
        layout = measured_layout(federation, encoding, numbers=self.numbers, conditions=self.conditions)
        plan, batch, count_rho = planned_noise(
            federation, rho=federation.rho_left(), batch=self.batch, rounds=self.rounds, steps=self.steps
        )
        learner = GanLearner(
            decoder=Architecture(layout=layout, latent=16, hidden=(64,), residual=True, copies_condition=True),
            hidden=(64,),
            batch=batch,
            learning_rate=8e-3,
            private=plan,
        )
        return averaged_gan(Schedule(federation, learner, context.record, count_rho), learner, self.rounds)


class FdpCtgan(PrivateGan):
    """Fang, Dhami and Kersting (2022)."""


class Dpgan(PrivateGan):
    conditions = "none"


class HtFedGan(PrivateGan):
    """Duan et al. (2022)."""

    numbers = "modes"
