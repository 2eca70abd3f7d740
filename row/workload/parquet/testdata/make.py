"""Writes this folder's files with pyarrow, the writer behind most published data sets."""
import pyarrow as pa
import pyarrow.parquet as pq

rows = [
    {"id": 1, "question": "Où est <Paris>?", "choices": {"text": ["here", "there"], "label": ["A", "B"]},
     "turns": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": None}], "grid": [[1, 2], [3]], "ok": True, "share": 0.25},
    {"id": 2, "question": None, "choices": None, "turns": [], "grid": [[4], None], "ok": None, "share": float("nan")},
    {"id": 3, "question": "Last?", "choices": {"text": ["x"], "label": None}, "turns": None, "grid": None, "ok": False, "share": 4.0},
]
table = pa.Table.from_pylist(rows)
for codec in ["none", "snappy", "gzip", "zstd", "brotli", "lz4"]:
    second = codec in ("zstd", "none")
    pq.write_table(table, f"{codec}.parquet", compression=codec, row_group_size=2, store_schema=False, write_statistics=False,
                   use_dictionary=codec != "gzip", data_page_version="2.0" if second else "1.0")
