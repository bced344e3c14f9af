"""What every part of the suite shares: errors, progress, user folders and files."""
