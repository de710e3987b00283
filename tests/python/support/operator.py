"""The library's functions, with the assertions that tests make about them."""

import functools
import importlib
import inspect
import re

import numpy as np
import pytest

import foothill

from .compare import assert_same
from .operands import members, present
from .running import OK, using


class Function:
    """Any public function whose refusals name it and a parameter."""

    mutated = ()

    def __init__(self, name):
        self.name, self.function = name, getattr(foothill, name)

    def __repr__(self):
        return self.name

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)

    def refuses(self, parameter, **args):
        """Asserts a refusal that blames `parameter` ("a|b" for either), and returns its message.

        Neither `out` nor a mutated input may have been written.
        """
        targets = [m for name in ("out", *self.mutated) for m in members(args.get(name))]
        targets = [array for array in targets if isinstance(array, np.ndarray)]
        before = [array.tobytes() for array in targets]
        with pytest.raises((ValueError, TypeError)) as refusal:
            self.function(**args)
        message = str(refusal.value)
        end = r"\b" if parameter == "out" else r"[ \[]"
        assert re.match(f"{self.name}: ({parameter}){end}", message)
        assert [array.tobytes() for array in targets] == before
        return message


class Operator(Function):
    """An operator of the registry, joined to its module in `ops`."""

    def __init__(self, definition):
        super().__init__(definition.name)
        self.definition = definition
        self.mutated = [x.name for x in definition.inputs if x.mutated]
        self.is_bounded = definition.exactness == "bounded"

    @functools.cached_property
    def module(self):
        return importlib.import_module(f"ops.test_{self.name}")

    def __call__(self, *args, **kwargs):
        return self._mutate_copies(**kwargs) if self.mutated else self.function(*args, **kwargs)

    def _mutate_copies(self, out=None, **args):
        """Lets an operator that mutates its inputs be tested like any other.

        It works on copies of them, which are made in `out` if that is given, and are its results.
        """
        originals = [args[name] for name in self.mutated]
        if out is None:
            out = tuple(x.copy() if isinstance(x, np.ndarray) else x.clone() for x in originals)
        else:
            for copy, original in zip(out, originals, strict=True):
                copy[...] = original
        assert self.function(**args | dict(zip(self.mutated, out, strict=True))) is None
        return out

    def oracle(self, *args, soc=None, **kwargs):
        """The right result. Only an oracle that depends on the chip is told which it is."""
        if "soc" in inspect.signature(self.module.oracle).parameters:
            kwargs["soc"] = soc
        return self.module.oracle(*args, **kwargs)

    def assert_close(self, got, want, args):
        """Asserts equal bits, unless the operator's module allows an error."""
        if hasattr(self.module, "assert_close"):
            self.module.assert_close(got, want, args)
        else:
            assert_same(got, want)

    def check(self, **args):
        """Asserts that the result is the oracle's, and returns it."""
        got = self(**args)
        self.assert_close(got, self.oracle(**args), args)
        assert all(array.flags.c_contiguous for _, array in present(got))
        return got

    def on_every_isa(self, args):
        """Yields each instruction set with the checked result that it must give.

        That is one result for them all, unless the operator promises only a bounded error.
        """
        want = self.check(**args)
        for isa in foothill.available_isas():
            if self.is_bounded:
                with using(isa=isa):
                    want = self.check(**args)
            yield isa, want

    def check_reproducible(self, **args):
        """As `check`, and the bits are the same on every instruction set and thread count."""
        for isa, want in self.on_every_isa(args):
            for threads in 1, 2, 5:
                with using(isa=isa, threads=threads):
                    assert_same(self(**args), want)

    def expect(self, verdict, **args):
        if verdict is OK:
            self.check(**args)
        else:
            self.refuses(verdict, **args)
