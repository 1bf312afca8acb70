# Four real hospitals, 920 patients: the Heart Disease data of Janosi, Steinbrunn, Pfisterer and
# Detrano (1988), in the UCI Machine Learning Repository.
#
# Download https://archive.ics.uci.edu/dataset/45/heart+disease, unpack it into a folder, and run
#
#   fedsynth run pipelines/heart.yaml --data FOLDER
#
# With so few patients, epsilon 1 keeps little more than each column's shape. Compare --epsilon 10.
name: heart

sites:
  cleveland:
    data: processed.cleveland.data
    names: &names [age, sex, cp, trestbps, chol, fbs, restecg, thalach, exang, oldpeak, slope, ca, thal, num]
    missing: ["?"]
    recode: &codes
      sex: {0: female, 1: male}
      trestbps: {0: ""}
      chol: {0: ""} # not measured
      num: {0: absent, 1: present, 2: present, 3: present, 4: present} # Budapest did not grade it
  budapest: {data: processed.hungarian.data, names: *names, missing: ["?"], recode: *codes}
  switzerland: {data: processed.switzerland.data, names: *names, missing: ["?"], recode: *codes}
  long-beach: {data: processed.va.data, names: *names, missing: ["?"], recode: *codes}

columns:
  age: {type: integer, min: 25, max: 80, required: true}
  sex: {type: category, values: [female, male], required: true}
  cp: {type: category, values: [1, 2, 3, 4], required: true}
  trestbps: {type: integer, min: 80, max: 200}
  chol: {type: integer, min: 80, max: 620}
  fbs: {type: category, values: [0, 1]}
  restecg: {type: category, values: [0, 1, 2]}
  thalach: {type: integer, min: 60, max: 210}
  exang: {type: category, values: [0, 1]}
  oldpeak: {type: decimal, min: -3, max: 7, decimals: 1}
  slope: {type: category, values: [1, 2, 3]}
  ca: {type: integer, min: 0, max: 3}
  thal: {type: category, values: [3, 6, 7]}
  num: {type: category, values: [absent, present], required: true}

privacy: {epsilon: 1, delta: 1.0e-6}
evaluation: {target: num}
