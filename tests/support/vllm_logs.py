"""Logs in the form that vLLM 0.32 wrote on a CPU, with made-up frames in their tracebacks."""

STARTED = "INFO:     Application startup complete."
API = "(APIServer pid=1) ERROR 12-26 23:44:27 [async_llm.py:906] "
WORKER = "(VllmWorker-0 pid=3) ERROR 12-26 23:46:28 [multiproc_executor.py:953] "
_ENGINE = "(EngineCore pid=2) ERROR 12-26 23:46:31 [core.py:1510] "
_HARMLESS = (
    "(APIServer pid=1) WARNING 12-26 23:45:37 [system_utils.py:255] Found ulimit of 20000. This can cause fd limit "
    "errors like `OSError: [Errno 24] Too many open files`.\n"
    "(APIServer pid=1) ERROR 12-26 23:45:38 [repo_utils.py:124] Error parsing config for adapter: Unrecognized model\n"
)


def traceback(error, prefix=""):
    frames = ['  File "core.py", line 1, in run', "    raise ValueError("] * 20
    return "".join(f"{prefix}{line}\n" for line in ["Traceback (most recent call last):", *frames, *error.split("\n")])


def worker_failure(error):
    passed_on = "Exception: WorkerProc initialization failed due to an exception in a background process."
    last = "RuntimeError: Engine core initialization failed. See root cause above. Failed core proc(s): {}"
    return _HARMLESS + traceback(error, WORKER) + traceback(passed_on, _ENGINE) + traceback(passed_on) + traceback(last)


ENGINE_KILLED = traceback("vllm.v1.engine.exceptions.EngineDeadError: EngineCore encountered an issue.", API)
