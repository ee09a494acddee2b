"""`xcrun git clone`, of WebDriverAgent alone. Nothing is fetched."""

from pathlib import Path

from ..errors import Exit, NotModelled
from ..host import Host

_WEB_SERVER = """\
[self startHTTPServer];
[self initScreenshotsBroadcaster];
NSString *bindingIP = FBConfiguration.sharedInstance.bindingIPAddress; // USE_IP
- (void)initScreenshotsBroadcaster { self.mjpegServer = [[FBMjpegServer alloc] init]; }
"""


def run(host: Host, args: list[str]) -> None:
    match args:
        case ["clone", "--depth", "1", "--branch", _, url, folder] if "WebDriverAgent" in url:
            if any(Path(folder).glob("*")):
                problem = "already exists and is not an empty directory"
                raise Exit(128, f"fatal: destination path '{folder}' {problem}.")
            Path(folder, "WebDriverAgent.xcodeproj").mkdir(parents=True)
            server = Path(folder, "WebDriverAgentLib/Routing/FBWebServer.m")
            server.parent.mkdir(parents=True)
            server.write_text(_WEB_SERVER)
        case _:
            raise NotModelled("git", *args)
