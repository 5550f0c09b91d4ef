"""Figures quoted from Shi et al. (2017) and Narihira et al. (2015). We measured none of them."""

from collections.abc import Mapping

from nli_jax.evaluation.scores import COLUMNS

Rows = Mapping[str, Mapping[str, float]]
"""By method, then by column."""

CATEGORIES = ("all", "car", "chair", "airplane", "sofa")


def _rows(text: str, columns: tuple[str, ...] = COLUMNS) -> Rows:
    """From lines of "name: figures", the figures in units of 0.0001."""
    lines = (line.strip().split(":") for line in text.strip().splitlines())
    return {
        name: {column: int(n) / 1e4 for column, n in zip(columns, figures.split(), strict=False)}
        for name, figures in lines
    }


SHAPENET = _rows("""
    do nothing:         232 789 2273   153 231 2341
    SIRFS:              211 693 2038   227 324 1356
    Bell et al.:        147 481 1649   149 228 1367
    Direct Intrinsics:  252 711 1984   245 275 1454
    DI*:                115 470 1655    66 115  996
    Mirror-Link:         83 353  939    55  97  622   42 578 831
""")
"""Table 1."""

MIT = _rows("""
    SIRFS:                    147 416 1238    83 168  985
    Direct Intrinsics:        277 585 1526   154 295 1328
    Mirror-Link:              468 752 1825   194 318 1667
    Mirror-Link, fine-tuned:  278 503 1465   126 240 1200
""")
"""Table 2."""

ACROSS_CATEGORIES = _rows(
    """
    all:       939 1014  988  893  716   622  685 549 596 491    831  866 714 1021 730
    car:      1134  808 1379 1057 1002   687  579 692 683 592    953  745 962 1214 854
    chair:    1181 1578  911 1166  835   772 1008 561 740 548    982 1162 719 1205 800
    airplane: 1201 1410 1338  757  954   776  936 738 481 629   1019 1115 980  871 939
    sofa:     1131 1348 1101 1067  663   721  877 594 697 460    984 1115 800 1238 673
    """,
    tuple(f"{layer}/{c}" for layer in ("albedo", "shading", "specular") for c in CATEGORIES),
)
"""Table 3: DSSIM, by the category trained on and then by "layer/category tested on"."""

DECODER_TUNED = _rows(
    """
    car, then chair:      1157 1303 1182 954   769 678 743 598    833 907 1215 882
    chair, then car:      1311 1111 1125 929   873 582 711 573   1089 736 1235 810
    airplane, then sofa:  1502 1324  855 938   940 719 546 609   1104 932  916 894
    sofa, then airplane:  1349 1149 1032 723   954 628 703 510   1129 829 1151 763
    """,
    tuple(f"{layer}/{c}" for layer in ("albedo", "shading", "specular") for c in CATEGORIES[1:]),
)
"""The rows that table 4 adds to table 3's."""

ABLATIONS = _rows("""
    independent:     116 469 1183    59 111 667   64  845 1179
    shared_encoder:  122 503 1210    69 124 746   58  767 1077
    mirror_link:      83 353  939    55  97 622   42  578  831
    skip3:           127 527 1282    79 149 815   59  858 1152
    skip0:           226 794 1705   118 225 977   84 1234 1448
""")
"""The supplement's table 1."""

KITCHEN = _rows("""
    Mirror-Link, pepper 1:  58 883 3219    30  40  446   12 162 776
    Mirror-Link, pepper 2:  22 789 3302    23  17  544    9 114 636
    Mirror-Link, pepper 3:   6 963 1789     9  16  165    2  90 300
    Mirror-Link, kettle 1:  27 310 2297    63 103  737   15 255 439
    Mirror-Link, kettle 2:  27 326 2049   101  91 1254    9 100 273
""")
"""The supplement's tables 2 and 3."""

LIGHTNESS_COLUMNS = (
    "albedo/whdr",
    "albedo/error_rate",
    "albedo/best_whdr",
    "albedo/best_error_rate",
)
IIW: Rows = {
    name: {column: x for column, x in zip(LIGHTNESS_COLUMNS, row, strict=True) if x}
    for name, row in {
        "HSC": (0, 0, 20.9, 24.5),
        "CNN": (0, 0, 18.3, 22.3),
        "CNN-ImageNet": (0, 0, 18.1, 22.0),
        "Bell et al.": (20.6, 25.6, 18.6, 22.3),
        "colour Retinex": (26.9, 0, 19.5, 23.3),
        "grey Retinex": (26.8, 32.8, 19.8, 0),
    }.items()
}
"""The poster's percentages, at a delta of 0.1 and at the best one; 0 where we have none."""
