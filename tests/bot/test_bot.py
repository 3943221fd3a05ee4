import pytest

from launchrail_bot.bot import load_app
from launchrail_bot.settings import BotSettings
from launchrail_protocol.validation import InputError


def test_a_key_that_powershell_saved_as_utf_16_is_refused_for_that(tmp_path):
    (tmp_path / "app.pem").write_text("-----BEGIN", encoding="utf-16")

    with pytest.raises(InputError, match=r"app\.pem is not UTF-8\. Save it as UTF-8"):
        load_app(BotSettings(github={"app_id": 1}), tmp_path)
