//! A bearer token in a file that may be rotated. kube-rs's own reader fails on a file that ends in a line break.

use std::time::{Duration, Instant};

use http::HeaderValue;
use kube::config::AuthInfo;

const READ_EVERY: Duration = Duration::from_secs(50);

pub(super) struct TokenFile {
    path: String,
    header: HeaderValue,
    read_at: Instant,
}

impl TokenFile {
    /// Takes over from `user`'s other ways to a token, as in kubectl. An inline one stands in for a missing file.
    pub(super) fn take(user: &mut AuthInfo) -> Result<Option<Self>, String> {
        let Some(path) = user.token_file.take().filter(|path| !path.is_empty()) else { return Ok(None) };
        match read(&path) {
            Ok(header) => {
                (user.token, user.exec) = (None, None);
                Ok(Some(Self { path, header, read_at: Instant::now() }))
            }
            Err(_) if user.token.is_some() => Ok(None),
            Err(why) => Err(format!("the token file {path} {why}")),
        }
    }

    /// The last token stays while the file is gone, or empty because it is being written.
    pub(super) fn header(&mut self, now: Instant) -> HeaderValue {
        if now.duration_since(self.read_at) >= READ_EVERY
            && let Ok(header) = read(&self.path)
        {
            (self.header, self.read_at) = (header, now);
        }
        self.header.clone()
    }
}

fn read(path: &str) -> Result<HeaderValue, String> {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot be read: {error}"))?;
    let token = Some(text.trim()).filter(|token| !token.is_empty()).ok_or("is empty")?;
    let mut header = HeaderValue::try_from(format!("Bearer {token}")).map_err(|_| "holds more than a token")?;
    header.set_sensitive(true);
    Ok(header)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotated_token_is_followed_and_an_empty_file_is_not() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "first\n").unwrap();
        let mut user = AuthInfo { token_file: file.path().to_str().map(String::from), ..AuthInfo::default() };
        let (mut token, start) = (TokenFile::take(&mut user).unwrap().unwrap(), Instant::now());
        for (seconds, content, sent) in [(60, "", "first"), (61, "second\r\n", "second"), (121, "third", "third")] {
            std::fs::write(&file, content).unwrap();
            assert_eq!(token.header(start + Duration::from_secs(seconds)), format!("Bearer {sent}"));
        }
    }
}
