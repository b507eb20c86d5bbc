"""Messages get through whatever fails, and what fails is reported."""

import hashlib
import ssl
import subprocess
from hashlib import scrypt

import pytest

from chamber.config.outputs import NotifyConfig
from chamber.outputs import sender
from chamber.outputs.destinations import destinations, host_of
from chamber.outputs.trial import try_outputs
from chamber.storage.store import Store
from forecasting.errors import InputError
from tests.chamber.outputs.running import START, configured, full_disk
from tests.http_peer import HttpPeer
from tests.servers import free_port, require
from tests.smtp_server import PASSWORD, MailServer

SECRET = "s3cret-path"
ANN, BOB, CY, DI = (f"{name}@lab.example" for name in ("ann", "bob", "cy", "di"))
UNKNOWN = "550 5.1.1 No such user"


def heard(hook, path="/"):
    return [notice["message"].splitlines()[0] for notice in hook.notices(path)]


def read(mail, address):
    return [message.get_content().splitlines()[0] for message in mail.inbox(address)]


def outcomes(lab, kind="out_of_tolerance"):
    found = next(each for key, each in lab.deliveries().items() if key[0] == kind)
    return {each.destination.partition(" ")[2].strip("()"): each.outcome for each in found}


def dead_url():
    return f'"json://127.0.0.1:{free_port()}/"'


def test_a_refused_recipient_holds_up_nobody_and_is_named_until_the_address_is_mended(lab, caplog):
    with MailServer({BOB: UNKNOWN}) as mail:
        with lab.daemon(f'notify.urls = ["{mail.url(f"to={ANN},{BOB}&cc={CY}")}"]'):
            lab.raise_()
            lab.wait(5)
            lab.raise_("sensor_lost")
            lab.wait(15)
            (trouble,) = lab.outputs.troubles()
            assert (trouble.subject, trouble.reason) == (f"notify.urls[1] ({BOB})", "refused")
            assert trouble.remark == f"the mail server refuses the address: {UNKNOWN}"
            assert outcomes(lab) == {ANN: "delivered", BOB: "failing", CY: "delivered"}
            assert mail.asked_for.count(BOB) <= 6, "a server would ban a client that kept asking"
        with lab.daemon(f'notify.urls = ["{mail.url(f"to={ANN},{DI}&cc={CY}")}"]'):
            lab.wait(1)
            assert lab.troubles() == {f"notify.urls[1] ({BOB})": "dropped"}
        expected = ["out_of_tolerance at 0", "sensor_lost at 5"]
        assert read(mail, DI) == expected
        assert read(mail, ANN)[:2] == read(mail, CY)[:2] == expected
        assert (outcomes(lab)[DI], outcomes(lab)[BOB]) == ("delivered", "dropped")
    with Store.open(lab.config.data_dir) as store:
        assert PASSWORD not in caplog.text + "".join(store.db.iterdump())


def test_a_recipient_that_is_put_off_gets_everything_later_and_the_others_nothing_twice(lab):
    with MailServer({BOB: "451 4.7.1 Greylisted"}) as mail:
        with lab.daemon(f'notify.urls = ["{mail.url(f"to={ANN},{BOB}")}"]'):
            lab.raise_()
            lab.wait(6)
            lab.change("cleared", message="over")
            mail.refusals.clear()
            lab.wait(1)
        assert read(mail, ANN) == read(mail, BOB) == ["out_of_tolerance at 0", "over"]
        assert "held up for 7 min" in mail.inbox(BOB)[0].get_content()


def test_a_message_that_a_filter_rejects_is_replaced_and_the_next_goes_on(lab):
    with MailServer() as mail, lab.daemon(f'notify.urls = ["{mail.url(f"to={ANN}")}"]'):
        mail.banned = "out_of_tolerance"
        lab.raise_()
        lab.raise_("sensor_lost")
        lab.wait(3)
        assert read(mail, ANN) == [
            "A message of 2027-01-15T16:00:00+08:00 was not accepted here. See the status page for alarms.",
            "sensor_lost at 0",
        ]
        assert outcomes(lab) == {ANN: "rejected"}


def test_chinese_and_a_comments_line_breaks_arrive_as_text(lab):
    with MailServer() as mail, lab.daemon(f'language = "zh"\nnotify.urls = ["{mail.url(f"to={ANN}")}"]'):
        lab.raise_(reason="above", details={"value": 51.25, "low": 42, "high": 48})
        lab.change("acknowledged", by="李", comment="好\r\n.\r\nBcc: eve@lab.example")
        raised, acknowledged = mail.inbox(ANN)
    assert raised["Subject"] == "[hall-a] 报警：相对湿度超差 out_of_tolerance (chamber_rh)"
    assert "请检查箱门" in raised.get_content() and "状态：未确认" in raised.get_content()
    assert "Bcc: eve" in acknowledged.get_content() and acknowledged["Bcc"] is None


def test_a_mail_fault_is_found_with_no_alarm_waiting_and_no_mail_sent(lab, monkeypatch):
    monkeypatch.setattr(sender, "_BETWEEN_MAIL_CHECKS_S", 0)
    with MailServer() as mail, lab.daemon(f'notify.urls = ["{mail.url(f"to={ANN},{BOB}")}"]'):
        lab.wait(5)
        assert lab.troubles() == {}
        mail.refusals[BOB] = UNKNOWN
        lab.wait(11)
        assert lab.troubles() == {f"notify.urls[1] ({BOB})": "refused"}
        mail.refusals.clear()
        lab.wait(10)
        assert lab.troubles() == {}
        assert mail.inbox(ANN) == mail.inbox(BOB) == []


def test_check_names_a_wrong_password_and_a_bad_address_without_sending(tmp_path):
    with MailServer({BOB: UNKNOWN}) as mail:
        urls = [mail.url(f"to={ANN},{BOB}"), mail.url(f"to={CY}", "wr0ng")]
        config = configured(tmp_path, f"notify.urls = {urls}")
        assert [(each.worked, each.outcome) for each in try_outputs(config, False)][1:] == [
            (False, f"the mail server refuses the address: {UNKNOWN}"),
            (False, "the mail server refuses the login: 535"),
        ]
        assert mail.inbox(ANN) == []
        assert [each.worked for each in try_outputs(config, True)] == [True, False, False]
        assert read(mail, ANN) == ["Alarms will arrive like this."]


@pytest.mark.parametrize(("mode", "option"), [("starttls", "tls_context"), ("ssl", "ssl_context")])
def test_the_check_speaks_tls_as_the_delivery_does(tmp_path, mode, option):
    pem = tmp_path / "server.pem"
    request = f"req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout {pem} -out {pem}.crt"
    subprocess.run([require("openssl", "openssl"), *request.split()], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(f"{pem}.crt", pem)
    with MailServer(**{option: context}) as mail:
        urls = [mail.url(f"to={ANN}&mode={mode}&verify={verify}") for verify in ("no", "yes")]
        config = configured(tmp_path, f"notify.urls = {urls}")
        for send in (False, True):
            trusting, strict = try_outputs(config, send)
            assert trusting.worked and "certificate is not trusted" in strict.outcome


def test_with_no_destination_reachable_there_is_one_trouble_and_then_no_needless_message(lab):
    ports = free_port(), free_port()
    urls = [f"json://127.0.0.1:{port}/" for port in ports]
    with lab.daemon(f"notify.urls = {urls}"):
        assert lab.troubles() == {}, "one failed try may be a blip"
        lab.wait(1)
        (trouble,) = lab.outputs.troubles()
        assert (trouble.reason, trouble.remark.count("connection refused")) == ("nobody", 2)
        lab.raise_("output_failed", trouble.subject, reason=trouble.reason)
        with HttpPeer(port=ports[0]) as first:
            lab.wait(1)
            assert lab.troubles() == {}
            lab.change("cleared", "output_failed")
            lab.wait(2)
            assert lab.troubles() == {"notify.urls[2] (JSON)": "undelivered"}
        assert first.posts == []


def test_a_host_that_answers_but_takes_no_message_is_not_taken_for_reachable(lab):
    with HttpPeer(lambda _: (404, "")) as wrong, lab.daemon(f"notify.urls = [{wrong.url()}]"):
        lab.raise_()
        lab.wait(20, 5)
        assert lab.troubles() == {"notify": "nobody"}


@pytest.mark.parametrize("kept", ["in the file", "as a secret"])
@pytest.mark.parametrize("wrong_one", ["is dead", "swallows them"])
def test_a_mended_url_hears_of_standing_alarms_once_and_an_alarm_counts_what_was_never_delivered(
    lab, hook, kept, wrong_one
):
    def tables(url):
        (lab.folder / "url").write_text(url.strip('"'))
        return f"notify.urls = [{url}]" if kept == "in the file" else 'notify.urls = [{ file = "url" }]'

    with lab.daemon(tables(dead_url() if wrong_one == "is dead" else hook.url("/wrong"))):
        lab.raise_("sensor_lost")
        lab.change("cleared", "sensor_lost", message="over")
        lab.raise_()
    for lost in ([3] if wrong_one == "is dead" else [], []):
        with lab.daemon(tables(hook.url())):
            lab.wait(1)
            assert [each.details["count"] for each in lab.outputs.troubles()] == lost
    assert heard(hook) == ["out_of_tolerance at 0"]


def test_messages_that_release_0_2_left_undelivered_are_sent(lab, hook, store, monkeypatch):
    monkeypatch.setattr(hashlib, "scrypt", scrypt)
    (known,) = destinations(NotifyConfig(urls=("json://127.0.0.1:8000/alarms",)))
    assert known.identity == "738006c2755d", "saved outboxes are found by it"
    (recipient,) = destinations(NotifyConfig(urls=(hook.url().strip('"'),)))
    topic, notice = ["hall-a", "sensor_lost", "dew_tank"], ["[hall-a] Cleared", "It is over.", "success"]
    message = {"number": 7, "made": START, "purpose": "change", "topic": topic, "since": 1, "notice": notice}
    outbox = {"entry": "notify.urls[1]", "name": "old", "summarised": 0, "waiting": [message], "told": []}
    saved = {"outboxes": {recipient.identity: outbox}, "unanswered": [[topic, START]], "last_number": 7}
    store.save_state("", "outboxes", saved)
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        lab.raise_()
    assert heard(hook) == ["It is over.", "out_of_tolerance at 0"]


def test_each_destination_gets_every_change_once_and_in_order_across_restarts(lab, hook, caplog):
    caplog.set_level("INFO")
    with HttpPeer(lambda _: (503, "")) as broken:
        urls = [f"json://lab:{SECRET}@{each.address}/{SECRET}" for each in (broken, hook)]
        with lab.daemon(f"notify.urls = {urls}"):
            lab.raise_("sensor_lost")
            lab.raise_()
            lab.wait(180, 30)
            lab.change("cleared", "sensor_lost", message="over")
        lab.raise_("link_lost")  # stored just before a crash, and never offered
        broken.answer = hook.answer
        with lab.daemon(f"notify.urls = {urls[::-1]}"):
            lab.wait(1)
    changes = ["sensor_lost at 0", "out_of_tolerance at 0", "over", "link_lost at 180"]
    assert heard(broken, f"/{SECRET}") == changes, "reminders do not pile up"
    assert heard(hook, f"/{SECRET}") == changes[:2] * 4 + changes[2:]
    assert "notify.urls[1] (JSON): the message was not accepted" in caplog.text
    with Store.open(lab.config.data_dir) as store:
        assert SECRET not in caplog.text + "".join(store.db.iterdump())


def test_alarms_go_out_while_the_disk_is_full_and_their_delivery_is_recorded_later(lab, hook, monkeypatch):
    tables = f"notify.urls = [{hook.url()}]"
    with lab.daemon(tables):
        with full_disk(monkeypatch):
            lab.raise_()
            assert len(heard(hook)) == 1
        lab.wait(1)
    with lab.daemon(tables):
        lab.wait(1)
    assert len(heard(hook)) == 1
    (delivery,) = lab.deliveries()["out_of_tolerance", "chamber_rh", START]
    assert (delivery.destination, delivery.purpose, delivery.outcome) == (
        "notify.urls[1] (JSON)",
        "change",
        "delivered",
    )


def test_what_will_never_be_sent_is_recorded_as_such(lab, hook, monkeypatch):
    monkeypatch.setattr(sender, "_MAX_WAITING", 1)
    with lab.daemon(f"notify.urls = [{hook.url()}, {dead_url()}]"):
        lab.raise_()
        lab.raise_("sensor_lost")
        assert [[each.outcome for each in found] for found in lab.deliveries().values()] == [
            ["delivered", "dropped"],
            ["delivered", "failing"],
        ]
    with lab.daemon(f"notify.urls = [{hook.url()}]"):
        assert lab.deliveries()["sensor_lost", "chamber_rh", START][1].outcome == "dropped"


def test_only_the_latest_summary_waits_for_a_destination_that_is_down(lab):
    port = free_port()
    with lab.daemon(f'notify = {{ urls = ["json://127.0.0.1:{port}/"], summary_at = "08:00" }}'):
        lab.wait(3 * 1440, 720)
        with HttpPeer(port=port) as hook:
            lab.wait(1)
    assert heard(hook) == ["From 2027-01-17T08:00:00+08:00 to 2027-01-18T08:00:00+08:00."]


def test_recipients_of_other_services_are_kept_apart_too_but_not_those_merely_mentioned():
    numbers = "13800000001/13800000002"
    urls = (f"twilio://AC{'a' * 32}:{'b' * 32}@15550000000/{numbers}", f"dingtalk://{'c' * 20}/{numbers}")
    assert [each.name for each in destinations(NotifyConfig(urls=urls))] == [
        "notify.urls[1] (Twilio, recipient 1)",
        "notify.urls[1] (Twilio, recipient 2)",
        "notify.urls[2] (DingTalk)",
    ]


def test_a_check_never_looks_up_a_token_as_a_host_nor_goes_round_a_proxy(monkeypatch):
    def host(url):
        return host_of(destinations(NotifyConfig(urls=(url,)))[0]._service)

    for name in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.setenv(name, "")
    assert host(f"dingtalk://{'c' * 20}/") == ("oapi.dingtalk.com", 443)
    assert host("ntfy://my-secret-topic") is None
    assert host("ntfys://push.lab.example/topic") == ("push.lab.example", 443)
    assert host("jsons://[::1]/") == ("::1", 443)
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:9")
    assert host(f"dingtalk://{'c' * 20}/") is None


@pytest.mark.parametrize(
    "url", [f"nonsense://{SECRET}", SECRET, "", f"mailto://a:b@lab.example?to={ANN},{SECRET}@"]
)
def test_a_bad_url_stops_start_up_without_being_shown(lab, caplog, url):
    caplog.set_level("DEBUG")
    with pytest.raises(InputError, match=r"notify.urls\[1\]") as raised:
        destinations((config := configured(lab.folder, f'notify.urls = ["{url}"]')).notify)
    assert SECRET not in f"{raised.value} {caplog.text} {config!r}"


@pytest.mark.parametrize("key", ["env", "file"])
def test_a_url_that_stands_in_place_of_its_file_or_variable_is_not_shown(tmp_path, key):
    with pytest.raises(InputError, match=r"notify.urls\[1\]: write the URL as plain text") as raised:
        configured(tmp_path, f'notify.urls = [{{ {key} = "json://127.0.0.1/{SECRET}" }}]')
    assert SECRET not in str(raised.value)
