"""A project is its repository."""

import shutil
import subprocess

import pytest

from tests.hosts.logs.made_up import reply, rollout, token_count, write


def work_in(user, *folders, **line):
    for folder in folders:
        name = str(write.clock)
        write(user.claude / f"{write.clock}.jsonl", reply(name, 1, cwd=str(folder), sessionId=name, **line))


def git(folder, *arguments):
    folder.mkdir(parents=True, exist_ok=True)
    author = "-c", "user.name=x", "-c", "user.email=x@example.com"
    subprocess.run(["git", "-C", folder, *author, *map(str, arguments)], check=True, capture_output=True)


@pytest.fixture
def shop(tmp_path):
    """A repository, its subfolder and its worktree."""
    root, worktree = tmp_path / "hushhush/shop", tmp_path / "hushhush/hotfix"
    git(root, "init")
    git(root, "commit", "--allow-empty", "-m", "first")
    git(root, "worktree", "add", worktree)
    (root / "web").mkdir()
    return root, root / "web", worktree


def test_worktrees_and_subfolders_join_their_repository_and_stay_when_it_is_gone(user, box, shop):
    work_in(user, *shop)
    assert user.tokens("project") == {"shop": 3}
    shutil.rmtree(shop[0].parent)
    work_in(user, *shop, shop[2] / "docs")
    assert user.tokens("project") == {"shop": 7}
    assert b"hushhush" not in box.stored_bytes()


def test_folders_that_were_deleted_before_the_first_scan(user, shop):
    root, web, worktree = shop
    shutil.rmtree(worktree)
    web.rmdir()
    work_in(user, web, worktree, root / ".claude/worktrees/brave-otter")
    assert user.tokens("project") == {"shop": 3}


@pytest.mark.parametrize("top", ["/w/shop", "C:\\Users\\dev\\shop"])
def test_a_repository_that_is_gone_or_on_another_machine(user, top):
    work_in(user, f"{top}/web/src", f"{top}/.claude/worktrees/otter", top, gitBranch="main")
    work_in(user, top[:-5])  # the folder around it, which is no repository
    assert user.tokens("project") == {"shop": 3, top[:-5].replace("\\", "/").rpartition("/")[2]: 1}


@pytest.mark.parametrize("on_disk", [True, False])
def test_two_repositories_of_one_name_stay_apart(user, tmp_path, on_disk):
    acme, globex = tmp_path / "acme/api", tmp_path / "globex/api"
    for each in (acme, globex) if on_disk else ():
        git(each, "init")
    work_in(user, acme, acme, globex)
    projects = user.tokens("project")
    assert list(projects.values()) == [2, 1] and all(name.startswith("api#") for name in projects)
    assert user.tokens("project", project="api") == projects
    assert user.buckets(project=next(iter(projects)))[0] == 2
    assert user.buckets(project=str(globex / "src"))[0] == 1


def test_clones_of_one_repository_are_one_project_however_its_address_is_spelled(user, box, shop):
    git(shop[0], "remote", "add", "origin", "git@example.com:acme/shop.git")
    work_in(user, shop[0])
    remote = {"repository_url": "https://dev:hushhush@example.com/acme/shop"}
    write(
        user.codex / "a.jsonl",
        rollout("session_meta", id="a", cwd="/gone/ab12/copy", git=remote),
        token_count(5, 5),
    )
    assert user.tokens("project") == {"shop": 6}
    assert b"example.com" not in box.stored_bytes()


def test_a_home_folder_under_git_does_not_swallow_what_is_in_it(user):
    git(user.root, "init")
    (user.root / "notes").mkdir()
    work_in(user, user.root / "notes", user.root / "gone")
    assert user.tokens("project") == {"gone": 1, "notes": 1}
