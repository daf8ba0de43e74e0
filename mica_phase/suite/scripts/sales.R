# Reads a table, and groups, joins and sorts it.
library(data.table)
setDTthreads(1)
sales <- fread(commandArgs(TRUE)[1])
sales[, total := quantity * price]
customers <- sales[, .(spent = sum(total), usual = median(price)), by = customer]
joined <- customers[sales, on = "customer"][order(region, -spent)]
print(coef(lm(total ~ quantity + usual, joined[1:300000])))
