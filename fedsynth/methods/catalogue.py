"""The list of methods. Each is imported only when it is chosen."""

from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from fedsynth.errors import Refusal, printable

if TYPE_CHECKING:
    from fedsynth.methods.method import Method
    from fedsynth.study.study import Study

METHODS = {
    "moments": "fedsynth.methods.moments.recipe:Moments",
    "independent": "fedsynth.methods.independent:Independent",
    "bayes-net": "fedsynth.methods.bayes_net.recipe:BayesNet",
    "cart": "fedsynth.methods.cart.recipe:Cart",
    "genetic": "fedsynth.methods.genetic.recipe:Genetic",
    "fdp-ctgan": "fedsynth.methods.neural.private_gans:FdpCtgan",
    "dpgan": "fedsynth.methods.neural.private_gans:Dpgan",
    "ht-fed-gan": "fedsynth.methods.neural.private_gans:HtFedGan",
    "sgde": "fedsynth.methods.neural.vaes:Sgde",
    "dpd-fvae": "fedsynth.methods.neural.vaes:DpdFvae",
    "fed-cvae": "fedsynth.methods.neural.vaes:FedCvae",
    "fed-tgan": "fedsynth.methods.neural.open_gans:FedTgan",
    "fed-gan": "fedsynth.methods.neural.open_gans:FedGan",
    "gtv": "fedsynth.methods.neural.gtv:Gtv",
    "sdv-copula": "fedsynth.methods.sdv_baselines:Copula",
    "sdv-ctgan": "fedsynth.methods.sdv_baselines:Ctgan",
    "sdv-tvae": "fedsynth.methods.sdv_baselines:Tvae",
}


def method_class(name: str) -> "type[Method]":
    if name not in METHODS:
        raise Refusal(f'There is no method "{printable(name)}". Choose one of: {", ".join(METHODS)}.')
    method: type[Method] = resolve_name(METHODS[name])
    return method


def chosen_method(study: "Study") -> "Method":
    from fedsynth.study.settings_file import validated  # `--help` lists the methods, and must stay quick.
    from fedsynth.tables.writing import require_writable

    name = study.method.name
    method = validated(method_class(name), study.method.model_extra or {}, f"Method {name}")
    if method.pools_rows and study.remote_sites:
        raise Refusal(f"{name} pools the rows, so it runs only where every site's file is on this machine.")
    if not method.private and study.privacy.epsilon is not None:
        raise Refusal(f"{name} gives no differential privacy. It needs `--epsilon off`, which every site must allow.")
    if method.vertical != bool(study.vertical):
        raise Refusal("A study with `vertical` needs the method gtv, and gtv needs such a study.")
    if study.images and not method.takes_images:
        raise Refusal(f"{name} is for tables. For images, choose moments, dpd-fvae, sgde, fed-cvae or fed-gan.")
    if study.images and study.rows:
        require_writable(Path("synthetic.npz"), study.rows, study.images)
    method.check(study)
    return method
