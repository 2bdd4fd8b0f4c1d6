"""A chat server that answers every request after a fixed time, and takes as little of the CPU as it can.

It plays an admissible command where the prompt lists some, and otherwise fires or walks forward.
"""

import asyncio
import json
import re
import subprocess
import sys
import time
import urllib.request
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

MODEL = "steady"
ANSWER_S = 0.1
_COMMANDS = re.compile(rb"Admissible commands:\\n(.*?)\\n\\n")
_arrivals: list[float] = []


def _completion(request: bytes) -> dict[str, object]:
    listed = _COMMANDS.search(request, 0, 20_000)
    commands = listed[1].decode().split("\\n") if listed else ["FIRE" if b"FIRE" in request[:2000] else "MOVE_FORWARD"]
    text = f"<think>This may help.</think><action>{commands[zlib.crc32(request[:20_000]) % len(commands)]}</action>"
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": len(request) // 4, "completion_tokens": 20, "total_tokens": len(request) // 4 + 20}
    return {"id": "0", "object": "chat.completion", "created": 0, "model": MODEL, "choices": [choice], "usage": usage}


async def _answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError):
        while True:
            length = re.search(rb"content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"), re.IGNORECASE)
            if length:
                answer = _completion(await reader.readexactly(int(length[1])))
                _arrivals.append(time.monotonic())
                await asyncio.sleep(ANSWER_S)
            else:
                answer = {"data": [{"id": MODEL}], "arrivals": _arrivals.copy()}
                _arrivals.clear()
            body = json.dumps(answer).encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n" % len(body)
            writer.write(head + body)
    writer.close()


async def _serve() -> None:
    server = await asyncio.start_server(_answer, "127.0.0.1", 0, backlog=1024, limit=2**20)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)


@contextmanager
def steady_server() -> Iterator[str]:
    """Runs it in a process of its own, and gives its address."""
    with subprocess.Popen([sys.executable, __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout
        yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"


def steady_rate(url: str) -> float:
    """Requests a second over the middle half of those since the last GET, so without start-up and the last episodes."""
    with urllib.request.urlopen(f"{url}/models") as answer:
        arrivals = json.load(answer)["arrivals"]
    middle = arrivals[len(arrivals) // 4 : -len(arrivals) // 4]
    return (len(middle) - 1) / (middle[-1] - middle[0])


if __name__ == "__main__":
    asyncio.run(_serve())
