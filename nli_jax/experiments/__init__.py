"""The papers' tables: train what is missing, then evaluate."""
