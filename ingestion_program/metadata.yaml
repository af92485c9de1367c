command: python3 /app/program/ingest.py /app/input_data /app/ingested_program /app/output
