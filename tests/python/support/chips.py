"""The names that `soc` takes, by family."""

A2 = ("ascend910b", "ascend910_93")
A5 = ("ascend950", "ascend910_95")
KIRIN = ("kirinx90", "kirin9030")
CHIPS = (*A2, *A5, *KIRIN, "ascend310p")
