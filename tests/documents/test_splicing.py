from toushi.documents.splicing import Edit, splice


def test_an_edit_inside_another_moves_with_its_range():
    sentence = Edit(0, 13, [slice(4, 9), " first"])
    assert splice("see [cat] now.", [Edit(5, 8, ["猫"]), sentence]) == "[猫] first."


def test_an_insertion_goes_before_an_edit_that_starts_at_its_place():
    edits = [Edit(1, 2, ["B"]), Edit(1, 1, ["<"]), Edit(2, 2, [">"])]
    assert splice("abc", edits) == "a<B>c"
