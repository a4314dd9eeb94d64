// The console's words about files, datasets, tuning and connectors. refusals.js explains the form of a refusal.

/** The label of each field that the service may name. */
export const TERMS = {
  sheet: "Sheet",
  header_row: "Row of names",
  units_row: "Row of units",
  data_row: "First row of data",
  footer_rows: "Rows to drop at the end",
  layout: "Layout",
  separator: "Separator",
  decimal: "Decimal mark",
  encoding: "Encoding",
  day_first: "Order of dates",
  year_first: "Dates start with the year",
  year: "Year of the first date",
  time_column: "Time column",
  series_column: "Column of tag names",
  key_column: "Merge rows that share",
  text_columns: "Columns to keep as text",
  timezone: "Time zone",
  features: "Inputs",
  steps: "Periods ahead",
  period_seconds: "Period",
  label_delay_seconds: "Lab delay",
  horizon_seconds: "Look ahead",
};

export const DATA_REFUSALS = {
  body_too_large: "The file is too large to be sent at once. Split it, and add one part after another.",
  column_type: "… Rename that column in the file, or change its type in the dataset's settings.",
  dataset_exists: "… Choose another name, or open that dataset and add the file there.",
  dataset_not_found: ["This dataset does not exist, or has been deleted.", "/datasets", "See the datasets"],
  in_use: "… Remove those first, or delete it all the same.",
  job_ended: "This job has already ended.",
  key_differs: "The dataset merges its rows by another column. Change that in the dataset's settings first.",
  queue_full: ["Too many jobs are waiting. Cancel some first.", "/jobs", "See the jobs"],
  timezone_needed: "… Choose the time zone of the earlier times in the dataset's settings.",
  unit_differs: "… If the unit has changed, add a conversion in the dataset's settings.",
  unknown_connector: ["This connector does not exist, or has been deleted.", "/connectors", "See the connectors"],
  unknown_job: ["This job does not exist, or has been deleted.", "/jobs", "See the jobs"],
  unknown_key: "This key has already been revoked.",
};
