import pytest

from agent_eval.agents.backends.vllm_log import explain
from support.vllm_logs import API, ENGINE_KILLED, STARTED, WORKER, traceback, worker_failure

NO_MEMORY = (
    "ValueError: Available memory on node 0 (20.28/23.54 GiB) on startup is less than desired CPU memory utilization"
)
TOO_LONG = "Value error, User-specified max_model_len (100000) is greater than the derived max_model_len"
CAUGHT = traceback("KeyError: 1\n\nDuring handling of the above exception, another exception occurred:\n", WORKER)


@pytest.mark.parametrize(
    ("error", "fix"),
    [
        (NO_MEMORY, "--gpu-memory-utilization 0.5"),
        ("ValueError: vLLM does not yet support DoRA.", "merge_and_unload"),
        # These are from vLLM's source.
        ("ValueError: Free memory on device cuda:0 (1/80 GiB) on startup is less than desired", "utilization 0.5"),
        ("ValueError: No available memory for the cache blocks.", "Raise --gpu-memory-utilization"),
        ("ValueError: To serve at least one request with the model's max seq len", "Lower --max-model-len"),
        ("ValueError: Bfloat16 is only supported on GPUs with compute capability of at least 8.0.", "--dtype float16"),
        ("ValueError: World size (2) is larger than the number of available GPUs (1)", "--tensor-parallel-size"),
        ("OSError: something new in /models/my_lora_merged", "--vllm-args, or use --backend transformers"),
    ],
)
def test_a_workers_error_is_found_above_those_that_it_caused(error, fix):
    explained = explain(worker_failure(error))
    assert explained.cause == error and fix in explained.fix


@pytest.mark.parametrize(
    ("log", "cause", "fix"),
    [
        ("usage: vllm [-h]\nvllm: error: unrecognized arguments: --x\nExit status 2", "vllm: error: unrec", "Correct"),
        (
            traceback(f"pydantic_core.ValidationError: 1 validation error for ModelConfig\n  {TOO_LONG} [type=value"),
            TOO_LONG,
            "Lower --max-model-len",
        ),
        (CAUGHT + worker_failure(NO_MEMORY), NO_MEMORY, "smaller share"),
        (traceback("ImportError: x", WORKER.replace("ERROR", "WARNING")) + traceback("OSError: y"), "OSError: y", ""),
        (traceback(NO_MEMORY, "\x1b[0;36m(EngineCore pid=2)\x1b[0;0m [rank0]: "), NO_MEMORY, "smaller share"),
        (
            traceback("OSError: passed") + STARTED + "\n" + traceback("ValueError: a request", API) + ENGINE_KILLED,
            "vllm.v1.engine.exceptions.EngineDeadError",
            "lack of memory",
        ),
        (traceback("ValueError: " + "long " * 9000), "ValueError: long", "--vllm-args"),
        ("loading\n" * 100 + "Exit status -4", "loading\n" * 4 + "Exit status -4", "--vllm-args"),
    ],
    ids=["flag", "setting", "chain", "warning", "colors", "while playing", "long", "no error"],
)
def test_other_forms_of_log_give_a_short_cause(log, cause, fix):
    explained = explain(log)
    assert explained.cause.startswith(cause) and len(explained.cause) <= 500 and fix in explained.fix
