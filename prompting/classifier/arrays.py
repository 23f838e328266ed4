"""numpy array types that pydantic validates from lists and serializes to lists."""

from base64 import b64decode, b64encode
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator


def _make_validator(dtype: type[np.generic]) -> PlainValidator:
    def parse_array(values: Any) -> NDArray[Any]:
        try:
            array = np.asarray(values, dtype)
        except (TypeError, OverflowError) as error:
            raise ValueError(f"expected an array of {dtype.__name__}") from error
        if not np.isfinite(array).all():
            raise ValueError("expected finite numbers")
        return array

    return PlainValidator(parse_array)


def _unpack_floats(text: Any) -> NDArray[np.float32]:
    if not isinstance(text, str):
        raise ValueError("expected base64 text")
    array = np.frombuffer(b64decode(text, validate=True), "<f4")
    if not np.isfinite(array).all():
        raise ValueError("expected finite numbers")
    return array


def _pack_floats(array: NDArray[np.float32]) -> str:
    return b64encode(array.astype("<f4").tobytes()).decode()


_LIST_SERIALIZER = PlainSerializer(lambda array: array.tolist())

Float32Array = Annotated[NDArray[np.float32], _make_validator(np.float32), _LIST_SERIALIZER]
Float64Array = Annotated[NDArray[np.float64], _make_validator(np.float64), _LIST_SERIALIZER]
PackedFloat32Array = Annotated[
    NDArray[np.float32], PlainValidator(_unpack_floats), PlainSerializer(_pack_floats)
]
"""Stored as base64, for an array that would be too large as a list."""
IndexArray = Annotated[NDArray[np.intp], _make_validator(np.intp), _LIST_SERIALIZER]
