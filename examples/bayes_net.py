"""Learn a Bayes net from a table in a database, question it, and predict with it. The data is generated."""

import tempfile
from pathlib import Path

import duckdb

from sqlmln.tabular.bayesnet import BayesNet, learn_bayesnet

database = duckdb.connect()
database.execute("""
    CREATE MACRO chance(id, salt) AS md5_number_lower(concat(id, salt)) % 1000 / 1000;
    CREATE TABLE customers AS
    SELECT id,
           if(chance(id, 'plan') < 0.4, 'monthly', 'yearly') AS plan,
           chance(id, 'outage') < 0.2 AS outage,
           chance(id, 'call') < if(outage, 0.7, 0.1) AS called_support,
           chance(id, 'churn') < 0.05 + if(plan = 'monthly', 0.2, 0) + if(outage, 0.4, 0) AS churned
    FROM range(20000) AS ids(id)
""")

network = learn_bayesnet(database, table="customers", ignore=["id"], forbidden=["called_support -> *"])
print(network, network.tables["churned"], sep="\n\n", end="\n\n")
print(network.query("churned", given={"plan": "monthly", "called_support": True}), end="\n\n")

with tempfile.TemporaryDirectory() as folder:
    network.draw(Path(folder, "churn.svg"))
    network.write(Path(folder, "churn.bif"))
    network = BayesNet.read(Path(folder, "churn.bif"))

print(network.predict(database, "churned", select="SELECT id, plan, outage FROM customers WHERE id < 5"))
