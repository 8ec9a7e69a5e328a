"""Stored form of a model's risk calibration."""

from typing import Annotated

from msgspec import Meta

from cardiorules.records.base import Record


class RiskCalibrationRecord(Record):
    """The parameters of `prediction.calibration.RiskCalibration`. Lists have one entry a class."""

    intercepts: list[Annotated[float, Meta(ge=-1e6, le=1e6)]]
    class_weights: list[Annotated[float, Meta(ge=1e-100, le=1)]]
    slope: Annotated[float, Meta(ge=0, le=1e6)]
    shrinkage: Annotated[float, Meta(ge=0, le=1e6)]
    efficiency: Annotated[float, Meta(ge=1e-100, le=1)]
