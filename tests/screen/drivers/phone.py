from sim_mcp.kinds.phone.wda_screen import WdaScreen
from tests.kinds.phone.support import lease_phone


async def phone(request, serve):
    return await lease_phone(serve, request.getfixturevalue("make_mac"))


STAGES = {"phone": (phone, WdaScreen.abilities)}
