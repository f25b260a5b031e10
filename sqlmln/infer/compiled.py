"""What the compiled kernels share: how they are compiled, their random numbers and their threads."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., object])
Seed = NDArray[np.uint64]

# Numba compiles a callee anew for each literal constant and each width of integer, unless these hide them.
as_int = cast(Callable[[Any], int], np.int64)
as_bool = cast(Callable[[Any], bool], np.bool_)

THREADS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays, lists or sets."""
    return cast(Function, njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function))


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing. It then need not count references to each array it gets."""
    compiler = njit(cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    return cast(Function, compiler(function))


def step(function: Function) -> Function:
    """The same, for a function that only kernels call: most of the compiling is saved with its wrapper."""
    compiler = njit(error_model="numpy", no_cfunc_wrapper=True, no_cpython_wrapper=True, _nrt=False)
    return cast(Function, compiler(function))


def new_seed(rng: np.random.Generator) -> Seed:
    """The state of one stream of `uniform`, padded so that two threads' states share no cache line."""
    return np.full(16, rng.integers(2**63), np.uint64)


@step
def hashed(key: int) -> float:
    """A number in (0, 1) that looks random, and depends only on the key (SplitMix64)."""
    bits = np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12))) + 0.5) / 2.0**52


@step
def uniform(seed: Seed) -> float:
    seed[0] += np.uint64(1)
    return hashed(as_int(seed[0]))


def in_threads(work: Callable[[Item], Result], items: Sequence[Item], worth_it: bool = True) -> list[Result]:
    """Map `work` over the items on all cores. Ctrl-C waits only for the calls that have begun."""
    if len(items) < 2 or not worth_it:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(THREADS)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
