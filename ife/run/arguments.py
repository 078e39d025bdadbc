"""Names a wrong argument to one of the package's public functions."""

import inspect
from collections.abc import Callable
from functools import wraps
from os import PathLike
from types import FunctionType

from ife.records import UserError, gist

PATH = (str, PathLike), "a path"


def checking[**Arguments, Returned](
    **kinds: tuple[type | tuple[type, ...], str],
) -> Callable[[Callable[Arguments, Returned]], Callable[Arguments, Returned]]:
    """For each argument, the types that it may have beside its default, and the words for them."""

    def decorate(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
        # Without the annotations, since reading them would import the lazy modules that they name.
        bare = FunctionType(function.__code__, {}, argdefs=function.__defaults__)
        bare.__kwdefaults__ = function.__kwdefaults__
        signature = inspect.signature(bare)

        @wraps(function)
        def checked(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Returned:
            try:
                given = signature.bind(*args, **kwargs).arguments
            except TypeError as error:
                names = ", ".join(signature.parameters)
                raise UserError(f"{function.__name__}: {error}. It takes {names}.") from None
            for name, (types, words) in kinds.items():
                default = signature.parameters[name].default
                if (value := given.get(name, default)) is not default and not isinstance(
                    value, types
                ):
                    raise UserError(f"`{name}` has the type {type(value).__name__}. Give {words}.")
            try:
                return function(*args, **kwargs)
            except OSError as error:
                remedy = "Check the path, its permissions and the free space."
                raise UserError(f"{gist(error)}. {remedy}") from error

        return checked

    return decorate
