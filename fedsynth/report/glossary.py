"""Every measure's name in words, and how to read it."""

import math

from fedsynth.evaluation.catalogue import MEASURES

UTILITY = {
    "tvd1": ("One-way distance", "Share of rows in the wrong bin of a column. 0 is best."),
    "tvd2": ("Two-way distance", "The same, for tables of two columns."),
    "tvd3": ("Three-way distance", "The same, for tables of three."),
    "ks": ("Kolmogorov-Smirnov", "Largest gap between the distributions of a number. 0 is best."),
    "inverse_kl": ("Inverse KL", "1 / (1 + divergence) of each column. 1 is best."),
    "avg_jsd": ("Avg-JSD", "Jensen-Shannon distance of columns of labels. 0 is best."),
    "avg_wd": ("Avg-WD", "Wasserstein distance of numbers, as a share of their range. 0 is best."),
    "correlation_difference": ("Correlation difference", "Mean gap between the two heat maps. 0 is best."),
    "links_kept": ("Links kept", "Share of the strength of the real links that the table reproduces. 1 is best."),
    "roc1": ("Ratio of counts, one-way", "Smaller share over larger, for each cell. 1 is best."),
    "roc2": ("Ratio of counts, two-way", "The same. Sparse cells weigh as much as full ones."),
    "roc3": ("Ratio of counts, three-way", "The same."),
    **{name: (measure.title, measure.meaning) for name, measure in MEASURES.items()},
    "utility": ("Overall utility", "Mean of the one- and two-way ratios of counts and the overlap."),
}
IMAGES = {
    "accuracy": ("Accuracy", "A fixed CNN, trained on the synthetic images, on this site's held-out ones."),
    "frechet": ("Fréchet distance", "In the features of a CNN with fixed random weights, not Inception's. 0 is best."),
    "frechet_held_out": ("The same, of held-out images", "What chance gives. It is larger for fewer images."),
}
PREDICTION = {"auroc": "AUROC", "auprc": "AUPRC", "f1": "F1", "r2": "R²"}
ATTACKS = {
    "membership": ("Membership inference", "Accuses the people whom the synthetic data comes closest to."),
    "membership_ranking": ("Membership ranking", "Ranks everyone by closeness. Success is the AUROC."),
    "exact_copies": ("Exact copies", "Finds a person's whole row in the table."),
    "binned_copies": ("Rough copies", "Finds it once numbers are put into bins."),
    "near_copies": ("Near copies", "Finds an unusually close row. Synthetic rows stand in as the control."),
    "singling_out": ("Singling out", "Three values of a unique synthetic row fit one person alone."),
    "linkability": ("Linkability", "Joins two parts of a person's row through the table."),
    "inference": ("Attribute inference", "Reads a secret off the nearest synthetic row."),
    "tcap": ("TCAP", "Reads a secret off the synthetic rows that share a person's keys, where they all agree."),
}
DESCRIPTIONS = {
    "copied": ("Rows found in the synthetic table", "Share of the people trained on."),
    "real_twins": ("Rows with an identical real twin", "For comparison: how common equal rows are anyway."),
    "dcr": ("Distance to the closest synthetic row", "Median, of the people trained on."),
    "dcr_held_out": ("The same, of held-out people", "Similar if nothing is memorised."),
    "dcr_real": ("Distance to the closest other real row", "Median."),
    "tcap_share": ("TCAP", "Share of right guesses, of the people trained on."),
    "tcap_baseline": ("TCAP baseline", "Share of right guesses drawn from the secret's distribution."),
    "synthetic_k_anonymity": ("k-anonymity, synthetic", "The fewest rows that share their keys."),
    "real_k_anonymity": ("k-anonymity, real", "The same, of the people trained on."),
    "synthetic_l_diversity": ("l-diversity, synthetic", "The fewest values of a secret among rows that share keys."),
    "real_l_diversity": ("l-diversity, real", "The same, of the people trained on."),
    "synthetic_unique_on_keys": ("Unique on the keys, synthetic", "Share of rows."),
    "real_unique_on_keys": ("Unique on the keys, real", "Share of people."),
}
POOLED = {
    "column_error": ("Error in single columns", "Typical gap in the share of a quarter of a column. 0 is best."),
    "pair_error": ("Error in pairs of columns", "The same, for two-by-two tables of the columns' halves."),
    "pair_error_by_chance": ("… of a perfect table", "Above 0, because the held-out people are a sample."),
    "pair_error_unlinked": ("… of a table without links", "The synthetic columns, each shuffled."),
    "tstr_auroc": ("Prediction (AUROC)", "A logistic model of the synthetic table, on real people. 0.5 is chance."),
    "accuracy": ("Accuracy", "A fixed CNN, trained on the synthetic images, on real ones."),
    "balanced_accuracy": ("Balanced accuracy", "The same, with every label counting alike."),
    "attribute_gain": (
        "Attribute inference",
        "Share of people whose value the table helps to guess. None of them was trained on, so this is what it "
        "tells about everyone.",
    ),
}
STAGES = {
    "harmonise": "Finding types, ranges and labels",
    "train": "Learning the data",
    "augment": "Training classifiers",
    "evaluate": "Checking it on held-out people, whose budget is their own",
}


def figure(value: float) -> str:
    if not math.isfinite(value):
        return "undefined"
    return f"{value:,.0f}" if value == round(value) or abs(value) >= 100 else f"{value:.3f}"


def odds(epsilon: float) -> str:
    """Rounded up, because it is a bound."""
    return (
        f"{math.ceil(100 * math.exp(epsilon)) / 100:,}" if epsilon < 10 else f"10^{math.ceil(epsilon / math.log(10))}"
    )
