# Where fedsynth records its runs. It reads this file from the working directory or, failing that,
# from FEDSYNTH_HOME. Every key is optional; the values shown are the defaults.

experiment: fedsynth

# A standing MLflow server, in place of mlflow.db in FEDSYNTH_HOME:
# tracking_uri: https://mlflow.example.org

# Where `fedsynth ui` listens.
ui:
  host: 127.0.0.1
  port: 5000
