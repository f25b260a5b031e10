"""Keeping small linear algebra on one thread."""

from contextlib import AbstractContextManager, nullcontext
from functools import cache

from threadpoolctl import ThreadpoolController

_MOST_WEIGHTS_ON_ONE_THREAD = 300


def threads_for(weights: int) -> AbstractContextManager[object]:
    """BLAS threads spin while they wait for each other. On a busy machine that makes small products crawl."""
    if weights > _MOST_WEIGHTS_ON_ONE_THREAD:
        return nullcontext()
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
