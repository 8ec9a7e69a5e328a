import os

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# A worker process would not see a test's patches. The tests of workers enable them.
os.environ.setdefault("CARDIORULES_WORKERS", "0")
