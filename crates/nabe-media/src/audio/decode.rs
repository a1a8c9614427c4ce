//! A file of sound as a stream of samples, in one channel and at one rate.

use std::io::ErrorKind;

use rubato::audioadapter_buffers::direct::InterleavedSlice;
use rubato::{Fft, FixedSync, Resampler};
use symphonia::core::codecs::audio::AudioDecoder;
use symphonia::core::errors::Error as Fault;
use symphonia::core::formats::{FormatReader, TrackType};
use symphonia::core::io::{MediaSource, MediaSourceStream};

use crate::file::Bytes;
use crate::{Error, MAX_HOURS, MediaFile, Result};

const RATES: std::ops::RangeInclusive<u32> = 1000..=768_000;
/// A recording is damaged if more than one packet in this many is.
const PACKETS_PER_FAULT: usize = 10;

impl MediaSource for Bytes {
    fn is_seekable(&self) -> bool {
        true
    }

    fn byte_len(&self) -> Option<u64> {
        Some(self.size())
    }
}

fn undecodable(fault: Fault) -> Error {
    Error::undecodable(match fault {
        Fault::IoError(error) if error.kind() == ErrorKind::UnexpectedEof => {
            "it is cut short".into()
        }
        Fault::Unsupported(_) => {
            "it is not sound as WAV, FLAC, Ogg Vorbis, MP3, AIFF or M4A, or is damaged".into()
        }
        fault => fault.to_string(),
    })
}

fn check_length(samples: u64, rate: u32) -> Result<()> {
    match samples > MAX_HOURS * 3600 * u64::from(rate) {
        true => Err(Error::undecodable(format!("it is past the limit of {MAX_HOURS} hours"))),
        false => Ok(()),
    }
}

pub struct Recording {
    format: Box<dyn FormatReader>,
    decoder: Box<dyn AudioDecoder>,
    track: u32,
    pub rate: u32,
}

impl Recording {
    pub fn open(file: &MediaFile) -> Result<Self> {
        let stream = MediaSourceStream::new(Box::new(file.open()?), Default::default());
        let (hint, format, tags) = Default::default();
        let format = symphonia::default::get_probe()
            .probe(&hint, stream, format, tags)
            .map_err(undecodable)?;
        let silent = || Error::undecodable("it has no track of sound");
        let track = format.default_track(TrackType::Audio).ok_or_else(silent)?;
        let codec = track.codec_params.as_ref().and_then(|it| it.audio()).ok_or_else(silent)?;
        let decoder =
            symphonia::default::get_codecs().make_audio_decoder(codec, &Default::default());
        let decoder = decoder.map_err(undecodable)?;
        let rate = decoder.codec_params().sample_rate.unwrap_or(0);
        if !RATES.contains(&rate) {
            let (least, most) = RATES.into_inner();
            return Err(Error::undecodable(format!(
                "its rate of {rate} Hz is not from {least} to {most}"
            )));
        }
        // A WAV file that was written to a pipe claims the largest size, so a claim that the bytes
        // could not hold is left to the count of what is decoded.
        let claimed = track.num_frames.filter(|_| codec.bits_per_coded_sample.is_none());
        check_length(claimed.unwrap_or(0), rate)?;
        Ok(Self { track: track.id, format, decoder, rate })
    }

    /// Gives `take` the samples at `rate`, a few at a time, for as long as it returns true.
    pub fn read(mut self, rate: u32, take: &mut dyn FnMut(&[f32]) -> Result<bool>) -> Result<()> {
        let (mut converter, mut planes) =
            (Converter::new(self.rate, rate)?, Vec::<Vec<f32>>::new());
        let (mut packets, mut faults, mut samples) = (0, 0, 0);
        loop {
            let packet = match self.format.next_packet() {
                Ok(Some(packet)) if packet.track_id == self.track => packet,
                Ok(Some(_)) => continue,
                // Another stream follows, or the header promised more than a recorder wrote.
                Ok(None) | Err(Fault::ResetRequired) => break,
                Err(Fault::IoError(error)) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(fault) => return Err(undecodable(fault)),
            };
            packets += 1;
            match self.decoder.decode(&packet) {
                Ok(sound) if sound.spec().rate() != self.rate => {
                    return Err(Error::undecodable("its sampling rate changes on the way"));
                }
                Ok(sound) => sound.copy_to_vecs_planar(&mut planes),
                Err(Fault::DecodeError(_) | Fault::IoError(_)) => {
                    faults += 1;
                    continue;
                }
                Err(fault) => return Err(undecodable(fault)),
            }
            let share = 1.0 / planes.len() as f32;
            let Some((mono, others)) = planes.split_first_mut() else { continue };
            for other in others {
                mono.iter_mut().zip(other).for_each(|(sum, sample)| *sum += *sample);
            }
            mono.iter_mut().for_each(|sample| *sample *= share);
            // Squares of larger samples would overflow.
            if !mono.iter().fold(true, |all, sample| all & (sample.abs() < 1e12)) {
                return Err(Error::undecodable("it holds samples that are not finite"));
            }
            samples += mono.len() as u64;
            check_length(samples, self.rate)?;
            if !take(converter.push(mono, false)?)? {
                return Ok(());
            }
        }
        if samples == 0 {
            return Err(Error::undecodable("it holds no sound"));
        } else if faults > 2 && faults * PACKETS_PER_FAULT > packets {
            return Err(Error::undecodable(format!(
                "{faults} of its {packets} packets are damaged"
            )));
        }
        take(converter.push(&[], true)?).map(drop)
    }
}

/// A resampler, which changes the rate of a stream, and keeps its start and its length.
struct Converter {
    resampler: Option<Fft<f32>>,
    ratio: f64,
    waiting: Vec<f32>,
    converted: Vec<f32>,
    /// The samples that have come in, and those that have gone out, the filter's delay included.
    counts: [usize; 2],
}

impl Converter {
    fn new(from: u32, to: u32) -> Result<Self> {
        // A filter of one duration has one shape at every rate, and is flat up to the features' top.
        let chunk = (1024 * u64::from(from) / u64::from(to.min(from))) as usize;
        let new = || Fft::new(from as usize, to as usize, chunk, 1, FixedSync::Both);
        let resampler = (from != to).then(new).transpose().map_err(Error::undecodable)?;
        let (waiting, converted, counts) = Default::default();
        Ok(Self { resampler, ratio: f64::from(to) / f64::from(from), waiting, converted, counts })
    }

    fn push<'a>(&'a mut self, samples: &'a [f32], is_last: bool) -> Result<&'a [f32]> {
        let Some(resampler) = &mut self.resampler else { return Ok(samples) };
        let (size, room, delay) = (
            resampler.input_frames_next(),
            resampler.output_frames_next(),
            resampler.output_delay(),
        );
        self.counts[0] += samples.len();
        self.waiting.extend_from_slice(samples);
        self.waiting.resize(self.waiting.len() + if is_last { 2 * size } else { 0 }, 0.0);
        let chunks = self.waiting.len() / size;
        self.converted.resize(chunks * room, 0.0);
        for (from, to) in self.waiting.chunks_exact(size).zip(self.converted.chunks_exact_mut(room))
        {
            let from = InterleavedSlice::new(from, 1, size).map_err(Error::undecodable)?;
            let mut to = InterleavedSlice::new_mut(to, 1, room).map_err(Error::undecodable)?;
            resampler.process_into_buffer(&from, &mut to, None).map_err(Error::undecodable)?;
        }
        self.waiting.drain(..chunks * size);
        let wanted = delay + (self.counts[0] as f64 * self.ratio).ceil() as usize;
        let end = wanted.saturating_sub(self.counts[1]).min(self.converted.len());
        let start = delay.saturating_sub(self.counts[1]).min(end);
        self.counts[1] += self.converted.len();
        Ok(&self.converted[start..end])
    }
}
