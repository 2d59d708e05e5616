def test_it_gives_the_rest_of_a_translation(translator, serve):
    client = serve(translator)
    answer = client.post("/complete", json={"input": "我有一只猫。", "prefix": "I bou"})
    assert answer.json() == {"completion": "ght a cat."}
    for prefix in ('"\\ud800"', f'"{"a" * 10_001}"', "null"):
        body = f'{{"input": "猫", "prefix": {prefix}}}'
        refusal = client.post(
            "/complete", content=body, headers={"content-type": "application/json"}
        )
        assert refusal.status_code == 422
        assert "prefix" in refusal.json()["detail"] and "inputs" not in refusal.json()["detail"]
