import pytest


@pytest.mark.parametrize(
    "name",
    [
        "share_memory",
        "log_with_stderr_closed",
        "count_references",
        "wait_for_fences",
        "send_to_a_child",
    ],
)
def test_scenario_passes_its_own_checks(scenario, name):
    assert scenario(name).stdout == ""


def test_an_execution_works_in_the_buffers_themselves(scenario):
    past_the_end, released = scenario("compute_in_buffers").stderr.splitlines()
    assert "reach past the memory's 16 bytes" in past_the_end
    assert "has been released" in released


def test_a_refused_description_is_explained(scenario):
    image, tall, reserved = scenario("refuse_descriptions").stderr.splitlines()
    assert "AHardwareBuffer_allocate: the format must be AHARDWAREBUFFER_FORMAT_BLOB" in image
    assert "height and layers must be 1" in tall
    assert "rfu1 must be 0" in reserved
    assert scenario("refuse_descriptions", LOG="off").stderr == ""
