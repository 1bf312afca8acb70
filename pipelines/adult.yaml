# The Adult census table of Becker and Kohavi (1996), in the UCI Machine Learning Repository, dealt
# out to five sites.
#
# Download https://archive.ics.uci.edu/dataset/2/adult, unpack it into a folder, and deal it out there:
#
#   for k in 1 2 3 4 5; do
#     echo age,workclass,fnlwgt,education,education-num,marital-status,occupation,relationship,race,sex,capital-gain,capital-loss,hours-per-week,native-country,income > site$k.csv
#     awk -v k=$k 'NF && NR % 5 == k % 5' adult.data >> site$k.csv
#   done
#
# Then: fedsynth run pipelines/adult.yaml --data FOLDER
name: adult

sites:
  adult-1: {data: site1.csv, missing: ["?"]}
  adult-2: {data: site2.csv, missing: ["?"]}
  adult-3: {data: site3.csv, missing: ["?"]}
  adult-4: {data: site4.csv, missing: ["?"]}
  adult-5: {data: site5.csv, missing: ["?"]}

columns:
  age: {type: integer, min: 17, max: 90, required: true}
  workclass:
    type: category
    values: [Private, Self-emp-not-inc, Self-emp-inc, Federal-gov, Local-gov, State-gov, Without-pay,
      Never-worked]
  fnlwgt: {type: integer, min: 10000, max: 1500000, required: true}
  education:
    type: category
    required: true
    values: [Preschool, 1st-4th, 5th-6th, 7th-8th, 9th, 10th, 11th, 12th, HS-grad, Some-college, Assoc-voc,
      Assoc-acdm, Bachelors, Masters, Prof-school, Doctorate]
  education-num: {type: integer, min: 1, max: 16, required: true}
  marital-status:
    type: category
    required: true
    values: [Married-civ-spouse, Divorced, Never-married, Separated, Widowed, Married-spouse-absent,
      Married-AF-spouse]
  occupation:
    type: category
    values: [Tech-support, Craft-repair, Other-service, Sales, Exec-managerial, Prof-specialty,
      Handlers-cleaners, Machine-op-inspct, Adm-clerical, Farming-fishing, Transport-moving, Priv-house-serv,
      Protective-serv, Armed-Forces]
  relationship:
    type: category
    required: true
    values: [Wife, Own-child, Husband, Not-in-family, Other-relative, Unmarried]
  race: {type: category, required: true, values: [White, Asian-Pac-Islander, Amer-Indian-Eskimo, Other, Black]}
  sex: {type: category, required: true, values: [Female, Male]}
  capital-gain: {type: integer, min: 0, max: 99999, required: true}
  capital-loss: {type: integer, min: 0, max: 5000, required: true}
  hours-per-week: {type: integer, min: 1, max: 99, required: true}
  native-country: {type: category} # labels not declared: the common ones are discovered privately
  income: {type: category, required: true, values: ["<=50K", ">50K"]}

privacy: {epsilon: 1, delta: 1.0e-6}
evaluation: {target: income}
