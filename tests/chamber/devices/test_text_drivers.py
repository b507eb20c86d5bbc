"""Weiss SimServ and ESPEC, against replies written out from their protocols."""

import itertools

import pytest

from tests.chamber.devices.bench import asynchronous, bench
from tests.text_peer import TextPeer

WEISS = {
    "11004¶1¶1\r": "1¶23.0213\r\n",
    "11004¶1¶2\r": "1¶45.1200\r\n",
    "11002¶1¶1\r": "1¶23.0\r\n",
    "11002¶1¶2\r": "1¶45.0\r\n",
    "10012¶1\r": "1¶11\r\n",
}
ESPEC = {
    "MON?\r\n": "23.1,46,CONSTANT,1\r\n",
    "TEMP?\r\n": "23.1,23.0,105.0,-45.0\r\n",
    "HUMI?\r\n": "46,45,100,0\r\n",
    "%?\r\n": "2,56.2,19.3\r\n",
}
SETPOINTS = {"rh_setpoint": 45.0, "temp_setpoint": 23.0}
OUTPUTS = {"temp_output": 56.2, "rh_output": 19.3}
REPLIES = {"weiss": WEISS, "espec": ESPEC}
EXPECTED = {
    "weiss": {"chamber_rh": 45.12, "chamber_temp": 23.0213, "controller_alarm": 1.0, **SETPOINTS},
    "espec": {"chamber_rh": 46.0, "chamber_temp": 23.1, "controller_alarm": 1.0, **SETPOINTS, **OUTPUTS},
}
HASTY = {"timeout": 0.06, "late_reply": 0.02}


def chamber_at(peer, **keys):
    return bench({"it": {"url": peer.url, "preset": peer.scheme, "pause": 0, **keys}}, {})


def peer_on(link, request, replies=None):
    scheme = link.removesuffix("-serial")
    terminals = request.getfixturevalue("serial_pair") if scheme != link else None
    return TextPeer(replies or dict(REPLIES[scheme]), scheme, terminals)


@pytest.mark.parametrize("link", ["weiss", "espec", "espec-serial"])
@pytest.mark.parametrize(
    "send",
    [
        lambda asked, reply: reply,
        lambda asked, reply: list(reply),
        lambda asked, reply: reply.removesuffix("\n"),
        lambda asked, reply: [asked, "\0", reply],
    ],
    ids=["whole", "letter by letter", "ending in CR", "after an echo"],
)
@asynchronous
async def test_the_presets_channels_are_read_with_no_other_command(link, send, request):
    with peer_on(link, request) as peer:
        peer.replies = {asked: send(asked, reply) for asked, reply in peer.replies.items()}
        async with chamber_at(peer) as rig:
            assert await rig.round() == EXPECTED[peer.scheme]
            assert rig.errors == {}
    assert sorted(peer.requests) == sorted(peer.replies)


@pytest.mark.parametrize(
    ("scheme", "asked", "reply", "lost", "complaint"),
    [
        ("weiss", "11004¶1¶2\r", "-8", ["chamber_rh"], "could not read the value (SimServ error -8)"),
        ("weiss", "11004¶1¶2\r", "-4¶", ["chamber_rh"], "SimServ error -4"),
        ("weiss", "11004¶1¶2\r", "1¶", ["chamber_rh"], None),
        ("weiss", "11004¶1¶2\r", "1", ["chamber_rh"], None),
        ("weiss", "11004¶1¶2\r", "1¶nan", ["chamber_rh"], None),
        ("weiss", "11004¶1¶2\r", "1¶45,12", [], None),
        ("weiss", "10012¶1\r", "1¶8.5", ["controller_alarm"], None),
        ("espec", "MON?\r\n", "23.1,,CONSTANT,1", ["chamber_rh"], None),
        ("espec", "MON?\r\n", "23.1,CONSTANT,1", ["chamber_rh"], None),
        ("espec", "MON?\r\n", ",46,RMT RUN,1", ["chamber_temp"], None),
        ("espec", "MON?\r\n", " 23.1, 46, RUN, 1", [], None),
        ("espec", "MON?\r\n", "23.1,46,Run end hold(1),1", [], None),
        ("espec", "%?\r\n", "1, 56.2", ["rh_output"], None),
        ("espec", "HUMI?\r\n", "46,OFF,100,0", ["rh_setpoint"], None),
        ("espec", "HUMI?\r\n", "NA:CONT NOT READY-1", ["rh_setpoint"], "no humidity control"),
    ],
)
@asynchronous
async def test_an_error_or_an_empty_field_costs_only_its_own_channel(scheme, asked, reply, lost, complaint):
    with TextPeer(REPLIES[scheme] | {asked: f"{reply}\r\n"}, scheme) as peer:
        async with chamber_at(peer) as rig:
            assert await rig.round() == {
                name: value for name, value in EXPECTED[scheme].items() if name not in lost
            }
            assert rig.kinds == ({"it": "rejected"} if complaint else {})
            assert (complaint or "") in rig.errors.get("it", "")


@pytest.mark.parametrize(
    ("scheme", "reply", "kind"),
    [
        ("weiss", [], "timeout"),
        ("weiss", "1¶4", "garbled"),  # cut off, and not to be taken for 4
        ("weiss", "HTTP/1.1 400 Bad Request\r\n", "garbled"),
        ("weiss", "1" * 5000, "garbled"),
        ("espec", [], "timeout"),
        ("espec", "23.1,46\r\n", "garbled"),
    ],
    ids=lambda value: str(value)[:10],
)
@asynchronous
async def test_silence_and_nonsense_give_no_value_and_do_no_lasting_harm(scheme, reply, kind):
    with TextPeer(dict.fromkeys(REPLIES[scheme], reply), scheme) as peer:
        async with chamber_at(peer, **HASTY) as rig:
            await rig.until(lambda _: rig.kinds == {"it": kind})
            assert not any(rig.history)
            peer.replies = REPLIES[scheme]
            assert await rig.until(lambda readings: readings) == EXPECTED[scheme]


@pytest.mark.parametrize(
    ("link", "late"), [("weiss", "11002¶1¶1\r"), ("espec", "HUMI?\r\n"), ("espec-serial", "HUMI?\r\n")]
)
@asynchronous
async def test_a_late_reply_never_lands_in_another_channel(link, late, request):
    with peer_on(link, request) as peer:
        peer.script = lambda asked: (
            "late" if asked == late and peer.requests.count(late) == 1 else peer.release()
        )
        async with chamber_at(peer, **HASTY) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 3)
    assert all(readings == EXPECTED[peer.scheme] for readings in rig.history if readings)


@asynchronous
async def test_on_an_espec_bus_a_late_reply_never_lands_in_another_chamber(serial_pair):
    replies = {"1,MON?\r\n": "80.0,11,RUN,0\r\n", "2,MON?\r\n": "23.0,45,CONSTANT,0\r\n"}
    with TextPeer(replies, "espec", serial_pair) as peer:
        peer.script = lambda asked: peer.release() or ("late" if asked.startswith("1") else None)
        devices = {f"no{unit}": {"url": peer.url, "unit": unit, "pause": 0, **HASTY} for unit in (1, 2)}
        channels = {"other_rh": {"read": "rh"}, "chamber_rh": {"device": "no2", "read": "rh"}}
        async with bench(devices, channels) as rig:
            await rig.until(lambda _: sum(map(bool, rig.history)) >= 3)
            assert rig.kinds == {"no1": "timeout"}
    assert (rig.values("chamber_rh"), rig.values("other_rh")) == ({45.0}, set())


@pytest.mark.parametrize("address", ["", "3,"])
@pytest.mark.parametrize("send", [list, "".join])
@asynchronous
async def test_an_espec_with_its_echo_on_is_read(address, send):
    replies = {address + asked: send([f"OK:{address}{asked}", reply]) for asked, reply in ESPEC.items()}
    with TextPeer(replies, "espec") as peer:
        async with chamber_at(peer, unit=3 if address else None) as rig:
            assert await rig.round() == await rig.round() == EXPECTED["espec"]


@asynchronous
async def test_a_weiss_digital_output_is_asked_for_after_the_running_flag():
    replies = WEISS | {"14003¶1¶1\r": "1¶1\r\n", "14003¶1¶2\r": "1¶0\r\n", "15002¶1¶1\r": "1¶1\r\n"}
    channels = {"dryer": {"read": "digital_out", "number": 1}, "door": {"read": "digital_in", "number": 1}}
    with TextPeer(replies, "weiss") as peer:
        async with bench({"it": {"url": peer.url, "preset": "weiss"}}, channels) as rig:
            assert await rig.round() == EXPECTED["weiss"] | {"dryer": 0, "door": 1}


@asynchronous
async def test_espec_commands_are_paced_by_default():
    with TextPeer(ESPEC, "espec") as peer:
        async with bench({"it": {"url": peer.url, "preset": "espec"}}, {}) as rig:
            await rig.round()
    assert [later - sooner >= 0.199 for sooner, later in itertools.pairwise(peer.times)] == [True] * 3
