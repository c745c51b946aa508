//! Who this process is, and whom an object admits. Accounts are given as text, such as `S-1-5-18`.

use std::io;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::{ERROR_INSUFFICIENT_BUFFER, LocalFree};
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, SDDL_REVISION_1,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, GetAce, GetKernelObjectSecurity, GetSecurityDescriptorDacl,
    GetSecurityDescriptorOwner, GetTokenInformation, OBJECT_SECURITY_INFORMATION, PSECURITY_DESCRIPTOR, PSID,
    SE_DACL_AUTO_INHERIT_REQ, SE_DACL_AUTO_INHERITED, SECURITY_DESCRIPTOR_RELATIVE, SetKernelObjectSecurity,
    TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::SystemServices::{ACCESS_ALLOWED_ACE_TYPE, ACCESS_DENIED_ACE_TYPE};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};
use windows_sys::core::BOOL;

use super::{succeeded, wide};

const EVERYONE: &str = "S-1-1-0";

/// This process's token.
pub fn token() -> io::Result<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: on success the handle is new, and ours.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        Ok(OwnedHandle::from_raw_handle(token))
    }
}

pub fn user() -> io::Result<String> {
    let token = token()?;
    // SAFETY: the buffer has the size given, and is then filled with a `TOKEN_USER` that points into it.
    unsafe {
        let found = filled(|buffer, size, needed| {
            GetTokenInformation(token.as_raw_handle(), TokenUser, buffer, size, needed)
        })?;
        account((*found.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// A security descriptor in one piece.
#[derive(PartialEq)]
pub struct Descriptor(Vec<u64>);

impl Descriptor {
    pub fn of(object: impl AsHandle, parts: OBJECT_SECURITY_INFORMATION) -> io::Result<Self> {
        let object = object.as_handle().as_raw_handle();
        // SAFETY: the buffer has the size given.
        filled(|buffer, size, needed| unsafe { GetKernelObjectSecurity(object, parts, buffer, size, needed) })
            .map(Self)
    }

    /// From the Security Descriptor Definition Language.
    pub fn parse(text: &str) -> io::Result<Self> {
        let (mut parsed, mut size) = (null_mut(), 0);
        // SAFETY: the text ends in a zero. On success `parsed` has `size` bytes, and is ours to free.
        unsafe {
            let text = wide(text);
            let convert = ConvertStringSecurityDescriptorToSecurityDescriptorW;
            succeeded(convert(text.as_ptr(), SDDL_REVISION_1, &mut parsed, &mut size))?;
            let mut words = vec![0u64; (size as usize).div_ceil(8)];
            parsed.cast::<u8>().copy_to(words.as_mut_ptr().cast(), size as usize);
            LocalFree(parsed);
            Ok(Self(words))
        }
    }

    /// For calls that only read it.
    pub fn as_ptr(&self) -> PSECURITY_DESCRIPTOR {
        self.0.as_ptr().cast_mut().cast()
    }

    /// Gives these parts to the object just as they are, with nothing inherited anew.
    pub fn apply(mut self, object: impl AsHandle, parts: OBJECT_SECURITY_INFORMATION) -> io::Result<()> {
        // SAFETY: every descriptor in one piece begins with this header.
        let header = unsafe { &mut *self.0.as_mut_ptr().cast::<SECURITY_DESCRIPTOR_RELATIVE>() };
        // The kernel clears the first flag unless the second asks for it.
        if header.Control & SE_DACL_AUTO_INHERITED != 0 {
            header.Control |= SE_DACL_AUTO_INHERIT_REQ;
        }
        // SAFETY: the descriptor is valid.
        succeeded(unsafe {
            SetKernelObjectSecurity(object.as_handle().as_raw_handle(), parts, self.as_ptr())
        })
    }

    pub fn owner(&self) -> io::Result<Option<String>> {
        let mut owner = null_mut();
        // SAFETY: the descriptor is valid, and `owner` points into it.
        unsafe {
            succeeded(GetSecurityDescriptorOwner(self.as_ptr(), &mut owner, &mut 0))?;
            (!owner.is_null()).then(|| account(owner)).transpose()
        }
    }

    /// The accounts that are granted any right. An entry of an unusual kind counts as everyone.
    pub fn admitted(&self) -> io::Result<Vec<String>> {
        let mut list: *mut ACL = null_mut();
        // SAFETY: the descriptor is valid, and the list and its entries lie in it. All begin with the header.
        unsafe {
            succeeded(GetSecurityDescriptorDacl(self.as_ptr(), &mut 0, &mut list, &mut 0))?;
            let Some(ACL { AceCount: count, .. }) = list.as_ref() else { return Ok(vec![EVERYONE.into()]) };
            let mut admitted = Vec::new();
            for at in 0..*count {
                let mut entry = null_mut();
                succeeded(GetAce(list, at.into(), &mut entry))?;
                let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
                match (*entry).Header.AceType.into() {
                    ACCESS_ALLOWED_ACE_TYPE => admitted.push(account((&raw mut (*entry).SidStart).cast())?),
                    ACCESS_DENIED_ACE_TYPE => {}
                    _ => admitted.push(EVERYONE.into()),
                }
            }
            Ok(admitted)
        }
    }
}

/// For a call that says how large a buffer it needs. Words keep what it writes aligned.
fn filled(call: impl Fn(*mut std::ffi::c_void, u32, &mut u32) -> BOOL) -> io::Result<Vec<u64>> {
    let mut needed = 256u32;
    loop {
        let mut words = vec![0u64; needed.div_ceil(8) as usize];
        match succeeded(call(words.as_mut_ptr().cast(), needed, &mut needed)) {
            Err(error) if error.raw_os_error() == Some(ERROR_INSUFFICIENT_BUFFER as i32) => {}
            result => return result.map(|()| words),
        }
    }
}

/// # Safety
/// `sid` must be valid.
unsafe fn account(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success the text ends in a zero, and is ours to free.
    unsafe {
        succeeded(ConvertSidToStringSidW(sid, &mut text))?;
        let length = (0..).take_while(|at| *text.add(*at) != 0).count();
        let account = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        Ok(account)
    }
}
