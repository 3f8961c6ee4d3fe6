from tasks.models import Task
from tasks.store.prepared import prepared


def test_a_prepared_query_is_built_once_and_reads_what_the_orm_would(fairway):
    built, columns = [], ("id", "created_at", "target_paths", "no_change")

    def build(ids):
        built.append(ids)
        return Task.objects.filter(id__in=ids, title="100%s").order_by("key").values_list(*columns)

    read = prepared(build)
    for title in ("100%s", "100%s", "Other"):
        fairway("add", "--title", title, "--target-paths", "src/")
    first, second, _other = map(list, Task.objects.order_by("key").values_list(*columns))

    assert read(["T-2", "T-3", "T-1", "'); --"]) == [first, second]
    assert read(["T-2"]) == [second]
    assert read([]) == []
    assert len(built) == 1
