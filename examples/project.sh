#!/bin/sh
# Makes ./pack, a git repository to practise on. One of its 48 commits is a regression.
set -eu

mkdir pack
cd pack
git init --quiet --initial-branch=main
git config user.name Example
git config user.email example@example.com
git config commit.gpgSign false
cat >pack <<'END'
#!/bin/sh
seq 500000 | gzip "-$(cat level)" | wc -c
END
chmod +x pack
echo 1 >level

now=$(date +%s)
for number in $(seq 48); do
  message="Add note $number"
  echo "$number" >>notes
  if [ "$number" = 27 ]; then
    message="Compress harder"
    echo 6 >level
  fi
  git add .
  # Four commits a day.
  date="@$((now - (49 - number) * 21600)) +0000"
  GIT_AUTHOR_DATE=$date GIT_COMMITTER_DATE=$date git commit --quiet --no-verify --message "$message"
done
