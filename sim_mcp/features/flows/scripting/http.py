"""Making the HTTP requests of a script."""

import httpx2
import trio

from sim_mcp.features.flows.scripting.messages import NoResponse, Request, Response

SECONDS = 120
MAX_BYTES = 8 * 2**20


async def fetch(request: Request) -> Response | NoResponse:
    """The answer to a request. An error names no URL, as one may hold a secret."""
    try:
        with trio.fail_after(SECONDS):
            return await _fetch(request)
    except trio.TooSlowError:
        return NoResponse(f"http got no whole answer in {SECONDS} s")
    except httpx2.ConnectError as error:
        return NoResponse(f"http could not connect to {error.request.url.netloc.decode()}: {error}")
    except (httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError, OverflowError):
        return NoResponse("http needs a whole URL that starts with http:// or https://")
    except httpx2.LocalProtocolError:
        return NoResponse("http was given a method or a header that HTTP does not allow")
    except httpx2.HTTPError as error:
        return NoResponse(f"http failed: {str(error) or type(error).__name__}")


async def _fetch(request: Request) -> Response | NoResponse:
    # The Mac's proxy may be a lease's, whose mocks are meant for the app.
    async with (
        httpx2.AsyncClient(trust_env=False, follow_redirects=True, timeout=None) as client,
        client.stream(
            request.method,
            request.url,
            headers=[(name.encode(), value.encode()) for name, value in request.headers],
            content=request.body,
            files=[(name, (None, value)) for name, value in request.form or ()] or None,
        ) as response,
    ):
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_BYTES:
                return NoResponse(f"http got an answer over the limit of {MAX_BYTES >> 20} MiB")
    text = body.decode(response.encoding or "utf-8", "replace")
    headers = {name: ",".join(response.headers.get_list(name)) for name in response.headers}
    return Response(response.is_success, response.status_code, text, headers)
