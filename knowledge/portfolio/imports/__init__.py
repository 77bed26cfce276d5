"""Read CSV and XLSX tables, and import residents from a rent roll or tenant directory."""
