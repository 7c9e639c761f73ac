"""Steps as SELECTs, in any layout."""
