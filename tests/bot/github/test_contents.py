COMMIT = "a" * 40


async def test_a_truncated_tree_is_walked_folder_by_folder(api, mocked):
    def entry(path, kind="blob"):
        return {"path": path, "type": kind, "sha": f"{path}-id", "mode": "100644"}

    trees = "/repos/acme/shop/git/trees"
    api.get(f"{trees}/{COMMIT}?recursive=1").respond(json={"tree": [entry("a")], "truncated": True})
    api.get(f"{trees}/{COMMIT}").respond(json={"tree": [entry("a"), entry("src", "tree"), entry("z")]})
    api.get(f"{trees}/src-id").respond(json={"tree": [entry("deep/x")]})
    assert await mocked.files(COMMIT) == ["a", "src/deep/x", "z"]


async def test_a_file_missing_from_an_incomplete_tree_is_asked_for(api, mocked):
    api.get(f"/repos/acme/shop/git/trees/{COMMIT}").respond(json={"tree": [], "truncated": True})
    api.get("/repos/acme/shop/contents/here").respond(content=b"found")
    api.get("/repos/acme/shop/contents/gone").respond(404, json={"message": "Not Found"})
    assert await mocked.read_file(COMMIT, "here") == b"found"
    assert await mocked.read_file(COMMIT, "gone") is None


async def test_a_redirect_without_a_query_keeps_what_was_asked_for(api, mocked):
    for path in (f"git/trees/{COMMIT}", "contents/src/a"):
        moved = {"location": f"https://api.github.com/repositories/7/{path}"}
        api.get(f"/repos/acme/shop/{path}").respond(301, headers=moved)
    entry = {"path": "src/a", "type": "blob", "sha": "a-id", "mode": "100644"}
    api.get(f"/repositories/7/git/trees/{COMMIT}?recursive=1").respond(json={"tree": [entry]})
    api.get(f"/repositories/7/contents/src/a?ref={COMMIT}").respond(content=b"at that commit")
    assert await mocked.read_file(COMMIT, "src/a") == b"at that commit"
