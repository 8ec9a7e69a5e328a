"""File name suffixes. The start screen needs them before any reader has been imported."""

PROJECT_SUFFIX = ".cardiorules"

DATA_FILE_SUFFIXES = {
    "ARFF": (".arff", ".arff.gz"),
    "Delimited text": (".csv", ".tsv", ".txt", ".tab", ".data", ".dat", ".gz"),
    "Workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "SPSS": (".sav", ".zsav"),
    "SPSS portable": (".por",),
    "Stata": (".dta",),
    "SAS": (".sas7bdat",),
    "SAS transport": (".xpt",),
}
"""Keyed by the title of the format."""
