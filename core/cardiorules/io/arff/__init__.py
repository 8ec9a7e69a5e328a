"""WEKA’s attribute-relation file format."""
