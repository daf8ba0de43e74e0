"""Reads a table, and groups, joins and sorts it."""

import sys

import pandas as pd

sales = pd.read_csv(sys.argv[1])
sales["total"] = sales["quantity"] * sales["price"]
customers = sales.groupby("customer")["total"].agg(["sum", "median"])
joined = sales.join(customers, on="customer").sort_values(["region", "sum"])
print(joined.pivot_table("total", "quantity", "region").shape)
