"""What users give the HMM library, checked: tables, names, data frames and options."""
