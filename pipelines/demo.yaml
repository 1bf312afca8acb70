# The study behind `fedsynth demo`. Its hospitals are simulated; the demo writes their files.
name: simulated-cardiac
simulated: true # keeps these sites' ledgers apart from real ones

sites:
  north:
    data: north.csv
  south:
    data: south.csv
    rename: {PatientNo: patient, Gender: sex, SBP: systolic, Chol: cholesterol}
    recode:
      sex: {M: male, F: female}
      smoker: {Y: "yes", N: "no"}
    missing: ["?"]
  east:
    data: east.csv
    rename: {Fallnummer: patient, Alter: age, Geschlecht: sex, Raucher: smoker, Aufnahme: admitted}
    recode:
      sex: {m: male, w: female}
      smoker: {ja: "yes", nein: "no"}
  west:
    data: west.csv
    rename: {icd10: diagnosis, readmit_30d: readmitted}
    recode:
      diagnosis: {I20: angina, I49: arrhythmia, I21: heart attack, I50: heart failure}
      readmitted: {"1": "yes", "0": "no"}
    missing: ["-99"]

columns:
  patient: {type: id}
  age: {type: integer, min: 18, max: 100, required: true}
  sex: {type: category, values: [female, male]}
  smoker: {type: category, values: ["no", "yes"]}
  admitted: {type: date, min: 2022-01-01, max: 2025-12-31}
  diagnosis: {type: category, values: [angina, arrhythmia, heart attack, heart failure]}
  ward: {type: category} # labels not declared: discovered privately
  systolic: {type: integer, min: 60, max: 250}
  cholesterol: {type: decimal, min: 50, max: 700, decimals: 1}
  icu_days: {type: integer, min: 0, max: 60}
  readmitted: {type: category, values: ["no", "yes"]}

privacy: {epsilon: 1, delta: 1.0e-6, person: patient}
evaluation: {holdout: 0.1, target: readmitted, keys: [age, sex, ward], sensitive: [diagnosis]}
