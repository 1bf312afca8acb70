"""One thin Prefect task for each stage, and MLflow tracking."""
