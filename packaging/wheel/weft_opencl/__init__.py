"""Weft, an OpenCL implementation. PyOpenCL finds it by itself; other programs through `OCL_ICD_VENDORS=LIBRARY`."""

from pathlib import Path

LIBRARY = Path(__file__).resolve().parent / "lib/libweft.so"
