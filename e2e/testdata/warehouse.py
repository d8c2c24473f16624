"""Writes 40 tables as Parquet and CSV, and prints each one's true key and number of duplicates.

usage: warehouse.py OUTPUT_FOLDER TPCH_FOLDER WEATHER_CSV [SEED]
"""

import json
import random
import sys
import uuid
from datetime import date, datetime, timedelta
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

out, tpch_folder, weather_csv = map(Path, sys.argv[1:4])
rng = random.Random(int(sys.argv[4]) if len(sys.argv) > 4 else 1)
START = datetime(2026, 1, 1)
CITIES = ["Leiden", "Porto", "Graz", "Lyon", "Turku", "Cork", "Brno", "Bari", "Gent", "Jena", "Umea", "Split"]
SQL_TYPES = {"int32": "int", "int64": "bigint", "double": "float8", "string": "text", "bool": "boolean", "date32[day]": "date"}
manifest = []


def moment(days=300):
    return START + timedelta(seconds=rng.randrange(days * 86400))


def day():
    return date(2026, 1, 1) + timedelta(days=rng.randrange(365))


def money(most=200):
    return round(rng.uniform(1, most), 2)


def word():
    return "".join(rng.choice("bdgklmnprst") + rng.choice("aeiou") for _ in range(3))


def guid():
    return str(uuid.UUID(int=rng.getrandbits(128)))


def tpch(name):
    return pq.read_table(tpch_folder / f"{name}.parquet").to_pylist()


def weather():
    rows = pyarrow.csv.read_csv(weather_csv, convert_options=pyarrow.csv.ConvertOptions(null_values=["NA"])).to_pylist()
    return [row | {"time_hour": row["time_hour"].replace(tzinfo=None)} for row in rows]


def copies(share):
    return lambda rows: rng.sample(rows, max(int(len(rows) * share), 1))


def batch_loaded_twice(share):
    return lambda rows: rows[len(rows) // 3 :][: int(len(rows) * share)]


def versions(share, **changes):
    return lambda rows: [
        row | {name: change(row) for name, change in changes.items()} for row in rng.choices(rows, k=int(len(rows) * share))
    ]


def later(column):
    return lambda row: row[column] + timedelta(seconds=rng.randrange(60, 900_000))


def table(name, key, rows, duplicate=None, surrogate=None, load_time=None):
    """A load fills in the surrogate and the load time, so that even copies differ in them."""
    extra = duplicate(rows) if duplicate else []
    rows = [
        ({surrogate: n + 1} if surrogate else {})
        | row
        | ({load_time: START + timedelta(hours=n // 500 + 99 * (n >= len(rows)))} if load_time else {})
        for n, row in enumerate(rows + extra)
    ]
    data, file = pa.Table.from_pylist(rows), name.replace("/", ".")
    pq.write_table(data, out / f"{file}.parquet")
    if name.startswith("shop/"):
        pyarrow.csv.write_csv(data, out / f"{file}.csv")
    types = [SQL_TYPES.get(str(field.type), "numeric" if pa.types.is_decimal(field.type) else "timestamp") for field in data.schema]
    columns = ", ".join(f'"{column}" {kind}' for column, kind in zip(data.column_names, types, strict=True))
    manifest.append({"Name": name, "File": str(out / file), "Columns": columns, "Key": key.split(), "Duplicates": len(extra)})


def orders(n):
    return [
        {"order_id": 1000 + i, "customer_id": rng.randrange(n // 8), "status": "placed", "amount": money(), "updated_at": moment()}
        for i in range(n)
    ]


def people(n):
    return [{"email": f"{word()}{i}@example.com", "name": word().title(), "city": rng.choice(CITIES), "signed_up": day()} for i in range(n)]


def readings(sensors, hours):
    return [
        {
            "sensor": f"s-{s}",
            "measured_at": START + timedelta(hours=h),
            "celsius": round(rng.gauss(20, 4), 1),
            "volts": round(rng.gauss(3, 0.2), 2),
        }
        for s in range(sensors)
        for h in range(hours)
    ]


def clicks(n):
    return [
        {"visitor": rng.randrange(n // 20), "page": f"/p/{rng.randrange(80)}", "seen_at": moment(30), "millis": rng.randrange(3000)}
        for _ in range(n)
    ]


def lines(n):
    return [
        {"invoice_no": f"INV-{i}", "line_no": line + 1, "sku": f"K{rng.randrange(400)}", "quantity": rng.randint(1, 9), "price": money()}
        for i in range(n)
        for line in range(rng.randint(1, 5))
    ]


def links(n):
    return [{"user_id": user, "group_id": group} for user, group in sorted({(rng.randrange(900), rng.randrange(60)) for _ in range(n)})]


def quotes(days):
    return [
        {"ticker": f"T{t}", "day": date(2026, 1, 1) + timedelta(days=d), "open": money(), "close": money(), "volume": rng.randrange(10**6)}
        for t in range(30)
        for d in range(days)
    ]


def events(n):
    return [
        {"event_id": guid(), "kind": rng.choice(["view", "cart", "buy"]), "user_id": rng.randrange(700), "at": moment()} for _ in range(n)
    ]


def payments(n):
    prices = [4.99, 9.99, 19.99, 49.0]
    return [{"payment_id": i, "account_id": rng.randrange(300), "amount": rng.choice(prices), "paid_on": day()} for i in range(n)]


def status(_):
    return rng.choice(["paid", "shipped", "returned"])


table("shop/public/orders", "order_id", orders(4000), versions(0.1, status=status, updated_at=later("updated_at")))
table("shop/public/customers", "email", people(3000), versions(0.05, signed_up=lambda _: day()), surrogate="id")
table("shop/public/page_views", "*", clicks(5000), batch_loaded_twice(0.2), surrogate="id", load_time="loaded_at")
table("shop/public/invoice_lines", "invoice_no line_no", lines(1500), copies(0.03))
table("shop/public/memberships", "user_id group_id", links(4000), copies(0.05))
table("shop/public/payments", "payment_id", payments(5000))
table("shop/public/survey", "", [{"age": rng.randint(18, 80), "score": rng.randint(1, 5), "city": rng.choice(CITIES)} for _ in range(3000)])

table("dwh/tpch/lineitem", "l_orderkey l_linenumber", tpch("lineitem"), batch_loaded_twice(0.02))
table(
    "dwh/tpch/orders",
    "o_orderkey",
    tpch("orders"),
    versions(0.05, o_orderstatus=lambda _: "F", o_totalprice=lambda row: row["o_totalprice"] + 1),
)
table("dwh/tpch/customer", "c_custkey", tpch("customer"), copies(0.1), load_time="_ingested")
table("dwh/tpch/partsupp", "ps_partkey ps_suppkey", tpch("partsupp"), versions(0.04, ps_availqty=lambda _: rng.randrange(9999)))
table("dwh/tpch/part", "p_partkey", tpch("part"))
table("dwh/tpch/supplier", "s_suppkey", tpch("supplier"), lambda rows: rows)
table("dwh/tpch/nation", "n_nationkey", tpch("nation"))
table("dwh/raw/weather", "origin time_hour", weather(), copies(0.01))
table("dwh/raw/events", "event_id", events(8000), copies(0.002), load_time="received_at")
table("dwh/raw/readings", "sensor measured_at", readings(20, 300), batch_loaded_twice(0.1), load_time="loaded_at")
table("dwh/raw/quotes", "ticker day", quotes(200), versions(0.02, close=lambda _: money()))
table("dwh/raw/clicks", "", clicks(8000))
table("dwh/raw/payments", "payment_id", payments(6000), copies(0.01))
table("dwh/raw/invoice_lines", "invoice_no line_no", lines(2000))
table("dwh/raw/subscribers", "email", people(2000), copies(0.3))
accounts = [{"id": i, "op": "c", "owner": word(), "balance": money(9000), "lsn": i} for i in range(1500)]
table(
    "dwh/cdc/accounts",
    "id",
    accounts,
    versions(3, op=lambda _: "u", balance=lambda _: money(9000), lsn=lambda _: rng.randrange(10**4, 10**9)),
)
history = [
    {"customer_id": i, "name": name, "city": rng.choice(CITIES), "valid_from": date(2020 + v, 1, 1) + timedelta(days=rng.randrange(300))}
    for i, name in enumerate(word() for _ in range(2000))
    for v in range(rng.randint(1, 3))
]
table("dwh/cdc/customer_history", "customer_id valid_from", history)

table("lake/tpch/lineitem", "l_orderkey l_linenumber", tpch("lineitem"))
table("lake/tpch/orders", "o_orderkey", tpch("orders"), copies(0.001))
table("lake/tpch/part", "p_partkey", tpch("part"), versions(0.1, p_retailprice=lambda row: row["p_retailprice"] * 2))
table("lake/tpch/partsupp", "ps_partkey ps_suppkey", tpch("partsupp"), copies(0.05), surrogate="row_id")
table(
    "lake/tpch/customer", "c_custkey", tpch("customer"), versions(0.2, c_acctbal=lambda row: row["c_acctbal"] + 5), load_time="batch_time"
)
table("lake/air/weather", "origin time_hour", weather())
table("lake/air/weather_revised", "origin time_hour", weather(), versions(0.03, temp=lambda _: money(90)), load_time="loaded_at")
table("lake/iot/readings", "sensor measured_at", readings(50, 100))
table("lake/iot/late_readings", "sensor measured_at", readings(8, 900), copies(0.05))
table("lake/web/events", "event_id", events(6000), lambda rows: rows + rows[:3000])
table("lake/web/follows", "user_id group_id", links(6000))
table("lake/web/sessions", "*", clicks(6000), copies(0.04), surrogate="id")
table("lake/fin/quotes", "ticker day", quotes(150), batch_loaded_twice(0.15))
table("lake/fin/orders", "order_id", orders(5000), versions(0.5, status=status, amount=lambda _: money(), updated_at=later("updated_at")))
stock = [
    {"store": f"S{s}", "sku": f"K{k}", "counted_on": date(2026, 3, d), "units": rng.randrange(500), "value": money(4000)}
    for s in range(10)
    for k in range(40)
    for d in range(1, 15)
]
table("lake/fin/stock", "store sku counted_on", stock, copies(0.02))
tickets = [{"TicketNumber": 7000 + i, "Subject": word(), "Priority": rng.randint(1, 4), "ModifiedDate": moment()} for i in range(2500)]
table("lake/crm/Tickets", "TicketNumber", tickets, versions(0.15, Priority=lambda _: 1, ModifiedDate=later("ModifiedDate")))

json.dump(manifest, sys.stdout)
