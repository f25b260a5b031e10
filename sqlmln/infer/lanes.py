"""Sixteen reals at once, for compiled loops over short rows.

The compiler vectorises only long loops well. These functions exist inside Numba alone, and LLVM fits them
to the processor. Arrays are C-contiguous, and are indexed as if flat.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16
_INT = ir.IntType(32)


class Lanes(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), LANES))


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, LANES), order))


def _splat(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, _INT(0))
    return _shuffle(builder, vector, [0] * LANES)


def _first(builder: Any, count: Any) -> Any:
    """The mask of the first `count` lanes."""
    numbers = ir.Constant(ir.VectorType(_INT, LANES), list(range(LANES)))
    return builder.icmp_signed("<", numbers, _splat(builder, builder.trunc(count, _INT)))


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    cell = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(cell, context.get_value_type(Lanes(kind.dtype)).as_pointer())


def _masked(builder: Any, action: str, dtype: Any, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{action}.v{LANES}f{dtype.bitwidth}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


@intrinsic
def repeat(_: Any, like: Any, value: Any) -> Any:
    """`value` in every lane, with the precision of the array `like`."""
    return Lanes(like.dtype)(like, like.dtype), lambda _, builder, __, given: _splat(builder, given[1])


@intrinsic
def load(_: Any, array: Any, start: Any, count: Any, filler: Any) -> Any:
    """The cells from `start`. Only the first `count` are read, and any other lanes hold `filler`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        address, others = _address(context, builder, array, *given[:2]), _splat(builder, given[3])
        result = cgutils.alloca_once(builder, others.type)
        with builder.if_else(builder.icmp_signed(">=", given[2], given[2].type(LANES))) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=1, typ=others.type), result)
            with part:
                arguments = [address, _INT(1), _first(builder, given[2]), others]
                builder.store(_masked(builder, "load", array.dtype, others.type, arguments), result)
        return builder.load(result)

    return (
        (Lanes(array.dtype)(array, types.int64, types.int64, array.dtype), build)
        if array.is_c_contig
        else None
    )


@intrinsic
def store(_: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    """Write the first `count` lanes, or all, to the cells from `start`."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> None:
        address = _address(context, builder, array, *given[:2])
        with builder.if_else(builder.icmp_signed(">=", given[2], given[2].type(LANES))) as (whole, part):
            with whole:
                builder.store(given[3], address, align=1)
            with part:
                arguments = [given[3], address, _INT(1), _first(builder, given[2])]
                _masked(builder, "store", array.dtype, ir.VoidType(), arguments)

    return (
        (types.none(array, types.int64, types.int64, Lanes(array.dtype)), build)
        if array.is_c_contig
        else None
    )


@intrinsic
def plus(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, given: builder.fadd(*given, flags=("contract",))


@intrinsic
def times(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, given: builder.fmul(*given, flags=("contract",))


@intrinsic
def larger(_: Any, a: Any, b: Any) -> Any:
    return a(a, a), lambda _, builder, __, given: _larger(builder, *given)


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        vector = given[0]
        for step in (8, 4, 2, 1):
            vector = _larger(builder, vector, _shuffle(builder, vector, [i ^ step for i in range(LANES)]))
        return builder.extract_element(vector, _INT(0))

    return lanes.dtype(lanes), build


@intrinsic
def at_least(_: Any, a: Any, b: Any) -> Any:
    """An integer whose bit i says whether a ≥ b in lane i."""

    def build(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", *given), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(a, a), build
