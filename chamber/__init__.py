"""Records a climate chamber, forecasts its humidity and warns before a test is spoiled."""
