"""Raddle: tensors whose operations are queued, fused, compiled for their device, tuned and cached."""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

# isort: split
from raddle._core import *  # noqa: F403
from raddle._core import DType as DType
from raddle._core import __array_api_version__ as __array_api_version__
from raddle._core import __version__ as __version__
from raddle._namespace_info import __array_namespace_info__ as __array_namespace_info__

# isort: split
from raddle._capture import Captured as Captured
from raddle._capture import capture as capture
from raddle._lapack import use_packaged_lapack as _use_packaged_lapack

# isort: split
# The extension has just made these modules.
from . import audio as audio
from . import backends as backends
from . import distributed as distributed
from . import fft as fft
from . import kernel as kernel
from . import linalg as linalg
from . import moe as moe
from . import nn as nn
from . import quant as quant
from . import random as random
from . import recurrent as recurrent

_use_packaged_lapack()

newaxis = None

bool = DType.bool
int8 = DType.int8
int16 = DType.int16
int32 = DType.int32
int64 = DType.int64
uint8 = DType.uint8
uint16 = DType.uint16
uint32 = DType.uint32
uint64 = DType.uint64
float16 = DType.float16
bfloat16 = DType.bfloat16
float32 = DType.float32
float64 = DType.float64
float8_e4m3fn = DType.float8_e4m3fn
float8_e5m2 = DType.float8_e5m2
complex64 = DType.complex64
complex128 = DType.complex128
