"""ANeuralNetworksEvent_*"""

from nnapi_py.capi.functions import handles
from nnapi_py.capi.functions.entries import entry
from nnapi_py.capi.functions.pointers import Pointer, require
from nnapi_py.runtime.events import DescriptorEvent, Event


def find_event(handle: int, name: str = "the event") -> Event:
    return handles.find(handle, Event, name)


@entry
def ANeuralNetworksEvent_createFromSyncFenceFd(descriptor: int, result: Pointer) -> None:
    handles.clear(result, "event")
    result[0] = handles.issue(DescriptorEvent(descriptor))


@entry
def ANeuralNetworksEvent_getSyncFenceFd(event: int, descriptor: Pointer) -> None:
    require(descriptor, "sync_fence_fd")
    descriptor[0] = -1
    descriptor[0] = find_event(event).duplicate_descriptor()


@entry
def ANeuralNetworksEvent_wait(event: int) -> None:
    find_event(event).wait()


@entry
def ANeuralNetworksEvent_free(event: int) -> None:
    if freed := handles.drop(event, Event, "the event"):
        freed.release()
