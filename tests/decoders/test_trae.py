def test_encrypted_store_is_reported(home):
    path = home.write_file(".config/Trae CN/ModularData/ai-agent/database.db", b"\x9c\x01")
    result = home.decode("trae")
    assert result.sessions == {}
    assert [(diagnostic.code, diagnostic.path) for diagnostic in result.diagnostics] == [
        ("unsupported-store", str(path))
    ]
