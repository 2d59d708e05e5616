import pytest


@pytest.mark.slow
@pytest.mark.parametrize("prompt", ["", "我有", "我有一只猫。" * 100], ids=len)
@pytest.mark.parametrize("options", [{}, {"seed": 5, "max_new_tokens": 300}, {"max_new_tokens": 0}])
def test_a_language_model_shows_all_that_predict_writes(run_of, prompt, options):
    run = run_of("lm")[0]
    assert [run.explain(prompt, **options).output] == run.predict([prompt], **options)


def test_a_greedy_step_chose_what_it_shows_as_likeliest_after_a_long_prompt(run_of):
    steps = run_of("lm")[0].explain("我有一只猫。" * 100, temperature=0).steps
    assert len(steps) > 1
    assert [step.chosen for step in steps] == [step.alternatives[0][0] for step in steps]


def test_a_runs_example_is_an_input_that_it_takes(trained, tmp_path):
    run, example = trained[0], trained[0].introduction().example
    inputs = example.text.splitlines()
    if example.file_name:
        (tmp_path / example.file_name).write_bytes(example.content)
        inputs = [f"{tmp_path / example.file_name}\t{example.text}"]
    assert inputs
    assert all(run.predict(inputs))
