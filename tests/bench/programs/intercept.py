"""intercept.py COMMAND...: counts and times the calls of query() with frida's Interceptor.

The callbacks are native code, which is frida's fastest way. Writes the number of calls to the file
"out", and the seconds that the program ran, without frida's start-up.
"""

import sys
import threading
import time
from pathlib import Path

import frida

SCRIPT = """
const sums = Memory.alloc(16);
const callbacks = new CModule(`
#include <gum/guminterceptor.h>
extern guint64 sums[2];

static guint64 now(void)
{
    guint32 low, high;
    __asm__ volatile(".byte 0x0f, 0x31" : "=a"(low), "=d"(high));
    return (guint64)high << 32 | low;
}

void onEnter(GumInvocationContext *context)
{
    sums[0]++;
    *GUM_IC_GET_INVOCATION_DATA(context, guint64) = now();
}

void onLeave(GumInvocationContext *context)
{
    sums[1] += now() - *GUM_IC_GET_INVOCATION_DATA(context, guint64);
}
`, {sums});
Interceptor.attach(Module.getGlobalExportByName("query"), callbacks);
Interceptor.attach(Module.getGlobalExportByName("exit"), () => {
    send(sums.readU64().toNumber());
    recv(() => {}).wait();
});
"""


def main() -> None:
    counted = threading.Event()

    def report(message, _data) -> None:
        seconds = time.perf_counter() - start
        Path("out").write_text(f"{message['payload']} query\n{seconds} seconds\n")
        counted.set()

    pid = frida.spawn(sys.argv[1:])
    try:
        script = frida.attach(pid).create_script(SCRIPT)
        script.on("message", report)
        script.load()
        start = time.perf_counter()
        frida.resume(pid)
        assert counted.wait(280)
    finally:
        frida.kill(pid)


if __name__ == "__main__":
    main()
