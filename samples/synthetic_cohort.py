"""Makes the synthetic cohort: `uv run python samples/synthetic_cohort.py FOLDER`.

No patient in it is real. The associations are invented to be plausible, and prove nothing.
"""

import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import xlsxwriter

from cardiorules.arrays import BoolArray, FloatArray
from cardiorules.data.dataset import Dataset
from cardiorules.io.readers import read_table
from cardiorules.preprocessing.coding_table import load_thesis_table
from cardiorules.preprocessing.config import DataConfig
from cardiorules.preprocessing.prepare import prepare_data
from cardiorules.preprocessing.roles import Role
from cardiorules.preprocessing.steps.coding import ClinicalCoding, suggest_mapping

PATIENTS = 369
WARNING = "SYNTHETIC DATA: generated for CardioRules. No patient in it is real. Licence: CC0 1.0."


def generate_raw_columns() -> dict[str, list[object]]:
    # The frozen generator: its numbers stay the same in every version of numpy.
    random = np.random.RandomState(2009)

    def draw_noise() -> FloatArray:
        return random.standard_normal(PATIENTS)

    def draw_flags(log_odds: FloatArray | float) -> BoolArray:
        return random.logistic(size=PATIENTS) < log_odds

    male = draw_flags(1.1)
    age = np.clip(64 - 4 * male + 10 * draw_noise(), 34, 85).round()
    years, metabolic = (age - 61) / 10, draw_noise()
    smoker = draw_flags(-0.9 + 1.4 * male - 0.5 * years)
    family = draw_flags(-0.5 - 0.4 * years)
    diabetes = draw_flags(-1.0 + 0.9 * metabolic + 0.3 * years)
    hypertension = draw_flags(0.1 + 0.5 * metabolic + 0.6 * years)
    ldl = np.clip(132 + 10 * family + 33 * draw_noise(), 55, 250).round()
    hdl = np.clip(54 - 9 * male - 3 * smoker - 3 * metabolic + 9 * draw_noise(), 22, 95).round()
    triglycerides = np.exp(4.95 + 0.2 * metabolic + 0.33 * draw_noise()).round()
    glucose = np.exp(4.58 + 0.38 * diabetes + 0.04 * metabolic + 0.13 * draw_noise()).round()
    systolic = np.clip(119 + 19 * hypertension + 3 * years + 16 * draw_noise(), 80, 210).round()
    diastolic = np.clip(78 + 0.4 * (systolic - 130) + 8 * draw_noise(), 45, 125).round()

    def compute_liability(score: FloatArray) -> FloatArray:
        return score + random.logistic(size=PATIENTS)

    low_hdl = hdl < np.where(male, 40, 50)
    to_mi = compute_liability(
        1.7 * smoker + 1.2 * low_hdl + 1.0 * family + 0.025 * ldl + 0.02 * systolic
    )
    to_cabg = compute_liability(1.8 * diabetes + 1.0 * years + 0.9 * hypertension + 0.6 * male)
    to_pci = compute_liability(-1.0 * diabetes - 0.6 * years + 0.8 * (triglycerides > 150))

    # These sizes give the thesis's row counts: 364 for its 3-class scheme and 339 for 5 classes.
    mi = _select_top(to_mi, np.full(PATIENTS, True), 214)
    cabg = _select_top(to_cabg, mi, 66) | _select_top(to_cabg, ~mi, 88)
    pci = _select_top(to_pci, mi & cabg, 12) | _select_top(to_pci, mi & ~cabg, 78)
    pci |= _select_top(to_pci, ~mi & cabg, 13) | _select_top(to_pci, ~mi & ~cabg, 62)

    columns = {
        "Patient ID": np.array([f"SYN-{number:03}" for number in range(1, PATIENTS + 1)]),
        "Age (years)": age,
        "Sex": np.where(male, "Male", "Female"),
        "Smoking": np.where(smoker, np.where(draw_flags(0.3), "Current", "Former"), "Never"),
        "Total cholesterol (mg/dL)": (ldl + hdl + triglycerides / 5).round(),
        "HDL (mg/dL)": hdl,
        "LDL (mg/dL)": ldl,
        "Triglycerides (mg/dL)": triglycerides,
        "Glucose (mg/dL)": glucose,
        "Systolic BP (mmHg)": systolic,
        "Diastolic BP (mmHg)": diastolic,
        "Family history": np.where(family, "Yes", "No"),
        "Hypertension": np.where(hypertension, "Yes", "No"),
        "Diabetes": np.where(diabetes, "Yes", "No"),
        "MI": np.where(mi, "Y", "N"),
        "PCI": np.where(pci, "Y", "N"),
        "CABG": np.where(cabg, "Y", "N"),
    }
    return {name: values.tolist() for name, values in columns.items()}


def _select_top(score: FloatArray, among: BoolArray, count: int) -> BoolArray:
    return among & (score >= np.sort(score[among])[-count])


def write_raw(path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        book.set_properties({"comments": WARNING, "created": datetime(2009, 1, 1)})
        sheet, bold = book.add_worksheet("Synthetic patients"), book.add_format({"bold": True})
        for index, (name, values) in enumerate(generate_raw_columns().items()):
            sheet.write(0, index, name, bold)
            sheet.write_column(1, index, values)
        sheet.freeze_panes(1, 1)
        sheet.autofit()


def render_coded_arff(raw: Dataset) -> str:
    step = ClinicalCoding(suggest_mapping(load_thesis_table(), raw.columns))
    prepared = prepare_data(raw, DataConfig(steps=(step,)))
    table = prepared.table.select(
        prepared.get_column_names(Role.PREDICTOR, Role.OUTCOME, Role.CLASS)
    )
    lines = [f"% {WARNING}", f"% The codes are those of {step.table.title}."]
    lines += ["@relation synthetic-cohort", ""]
    lines += [f"@attribute {a.name} {{{','.join(a.values)}}}" for a in table.schema]
    rows = zip(*(column.to_labels() for column in table.columns), strict=True)
    return "\n".join([*lines, "", "@data", *map(",".join, rows), ""])


if __name__ == "__main__":
    directory = Path(sys.argv[1])
    write_raw(directory / "synthetic-cohort-raw.xlsx")
    text = render_coded_arff(read_table(directory / "synthetic-cohort-raw.xlsx"))
    (directory / "synthetic-cohort.arff").write_text(text, encoding="utf-8", newline="\n")
