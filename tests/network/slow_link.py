"""Run at a lab site: takes the hub's address, and passes all bytes on after a delay in each direction.

python -m network.slow_link LISTEN TARGET SECONDS
"""

import asyncio
import sys

PORT = 8002


async def carry(reader, writer, delay):
    loop = asyncio.get_running_loop()
    while data := await reader.read(1 << 20):
        loop.call_later(delay, writer.write, data)
    loop.call_later(delay, writer.close)


async def main(listen, target, delay):
    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(target, PORT)
        await asyncio.gather(carry(reader, far_writer, float(delay)), carry(far_reader, writer, float(delay)))

    await (await asyncio.start_server(connect, listen, PORT)).serve_forever()


asyncio.run(main(*sys.argv[1:]))
